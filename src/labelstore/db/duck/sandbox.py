"""Users' SQL, which can neither write nor reach a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from labelstore.db.database import Query, compiled
from labelstore.db.duck.engine import attach, attached, config
from labelstore.errors import InputError

_CONFINE = (
    "SET temp_directory = ''; RESET memory_limit; SET python_enable_replacements = false; "
    "SET enable_external_access = false; SET lock_configuration = true"
)


def query(database: Path, given: Query) -> pa.Table:
    """Raises DuckDB's own errors."""
    sql, values = (given, None) if isinstance(given, str) else compiled(given, _in_memory().dialect)
    with attached(database) as sandbox:
        _require_query(sandbox.extract_statements(sql))
        sandbox.execute(_CONFINE)
        return sandbox.sql(sql, params=values or None).to_arrow_table()


def engine(current_copy: Callable[[], Path]) -> sa.Engine:
    """Each connection reads the copy as it is when the connection opens."""
    made = _in_memory()

    @sa.event.listens_for(made, "connect")
    def confine(connection: Any, _record: object) -> None:
        attach(connection, current_copy())
        connection.execute(_CONFINE)

    return made


def _in_memory() -> sa.Engine:
    options = {"config": dict(config())}
    return sa.create_engine("duckdb:///:memory:", poolclass=sa.NullPool, connect_args=options)


def _require_query(statements: list[Any]) -> None:
    # PIVOT arrives as a CREATE of a temporary type, then a SELECT.
    kinds = [statement.type.name for statement in statements]
    if kinds[-1:] != ["SELECT"] or set(kinds[:-1]) - {"CREATE"}:
        raise InputError("`sql` is read-only, and takes one query, such as a SELECT.")
