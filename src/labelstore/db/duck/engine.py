"""Opening DuckDB files."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import sqlalchemy as sa

NO_PROGRESS_BAR = "SET enable_progress_bar = false"  # in a notebook, it would print to the output
_FILE_FORMAT = "v1.2.0"  # any DuckDB client from this version on opens the published copy
_MOST_MEMORY = 4 * 10**9
_MEMORY = """SELECT CAST(split_part(value, ' ', 1) AS double)
    * 1024 ** list_position(['KiB', 'MiB', 'GiB', 'TiB', 'PiB'], split_part(value, ' ', 2))
    FROM (SELECT current_setting('memory_limit') AS value)"""


def engine_at(path: Path) -> sa.Engine:
    return sa.create_engine(
        sa.URL.create("duckdb", database=str(path)),
        poolclass=sa.NullPool,
        connect_args={"config": dict(config())},
    )


@contextmanager
def attached(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection that reads this file as the database `store`.

    It is attached and not opened, since a connection that this process holds to an older file of
    that name would be used again.
    """
    with closing(duckdb.connect(":memory:", config=config())) as connection:
        connection.execute(f"ATTACH {quoted(path)} AS store (READ_ONLY); USE store")
        connection.execute(NO_PROGRESS_BAR)
        yield connection


def quoted(path: Path) -> str:
    """For ATTACH, which takes no parameter."""
    return "'" + str(path).replace("'", "''") + "'"


def log_of(database: Path) -> Path:
    """The write-ahead log, which is there while the file is open, and after a crash."""
    return database.with_name(f"{database.name}.wal")


@cache
def config() -> dict[str, Any]:
    """Past its memory limit DuckDB spills to disk, which leaves room for kernels and models."""
    with closing(duckdb.connect(":memory:", config={"threads": 1})) as probe:
        [(default,)] = probe.execute(_MEMORY).fetchall()  # 80% of the container's or machine's
    return {
        "autoinstall_known_extensions": False,
        "memory_limit": f"{int(min(default / 2, _MOST_MEMORY))}B",
        "storage_compatibility_version": _FILE_FORMAT,
    }


def execute_with_literals(cursor: Any, statement: str, names: Any, _context: Any) -> bool:
    """Alembic looks for its own table with a parameter, at which DuckDB would import pandas."""
    if names:
        cursor.execute(f"PREPARE sought AS {statement}")
        cursor.execute(f"EXECUTE sought({', '.join(map(repr, names))})")
    return bool(names)
