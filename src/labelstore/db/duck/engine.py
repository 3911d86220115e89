"""Opening DuckDB files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from labelstore.arrays import table, to_arrow, to_strings
from labelstore.db.session import Text
from labelstore.errors import InputError

NO_PROGRESS_BAR = "SET enable_progress_bar = false"  # in a notebook, it would print to the output
_FILE_FORMAT = "v1.2.0"  # any DuckDB client from this version on opens the published copy
_MOST_MEMORY = 4 * 10**9
_MEMORY = """SELECT CAST(split_part(value, ' ', 1) AS double)
    * 1024 ** list_position(['KiB', 'MiB', 'GiB', 'TiB', 'PiB'], split_part(value, ' ', 2))
    FROM (SELECT current_setting('memory_limit') AS value)"""


def engine_at(path: Path) -> sa.Engine:
    # DuckDB takes it for the start of a link's query, and looks for its log in another folder.
    if "?" in str(path).removeprefix("\\\\?\\"):
        raise InputError(
            f"DuckDB cannot keep a database at {path}, since the path holds a question mark. "
            "Rename that folder, or choose another."
        )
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
        attach(connection, path)
        yield connection


def attach(connection: Any, path: Path) -> None:
    connection.execute(f"ATTACH {quoted(path)} AS store (READ_ONLY); USE store")
    connection.execute(NO_PROGRESS_BAR)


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


def as_variables(driver: Any, name: str, texts: Sequence[Text]) -> list[str]:
    """Send texts as an Arrow row into the variable `name`. Returns the SQL that reads each.

    A parameter of any type would make DuckDB import pandas, which takes a third of a second. The
    planner treats a variable as a constant, so filters on it are as quick as on a literal.
    """
    cells = {f"t{place}": _cell(text) for place, text in enumerate(texts)}
    driver.register("_arrow_row", table(**cells).__arrow_c_stream__())
    driver.execute(f"SET VARIABLE {name} = (SELECT _arrow_row FROM _arrow_row)")
    return [f"struct_extract(getvariable('{name}'), '{field}')" for field in cells]


def _cell(text: Text) -> pa.Array:
    if isinstance(text, str):
        return to_strings([text])
    return pa.LargeListArray.from_arrays(to_arrow(np.array([0, len(text)])), to_strings(text))


def execute_without_pandas(cursor: Any, statement: str, names: Any, context: Any) -> bool:
    """Alembic looks for its own table with a parameter, at which DuckDB would import pandas."""
    if names:
        sql = as_variables(context.root_connection.connection.driver_connection, "sought", names)
        cursor.execute(re.sub(r"\$(\d+)", lambda place: sql[int(place[1]) - 1], statement))
    return bool(names)
