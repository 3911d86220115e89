"""Users' SQL, which can neither write nor reach a file."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from labelstore.db.duck.engine import attached
from labelstore.errors import InputError


def query(database: Path, sql: str) -> pa.Table:
    """Raises DuckDB's own errors."""
    with attached(database) as sandbox:
        _require_query(sandbox.extract_statements(sql))
        sandbox.execute(
            "SET temp_directory = ''; RESET memory_limit; SET python_enable_replacements = false; "
            "SET enable_external_access = false; SET lock_configuration = true"
        )
        return sandbox.sql(sql).to_arrow_table()


def _require_query(statements: list[Any]) -> None:
    # PIVOT arrives as a CREATE of a temporary type, then a SELECT.
    kinds = [statement.type.name for statement in statements]
    if kinds[-1:] != ["SELECT"] or set(kinds[:-1]) - {"CREATE"}:
        raise InputError("`sql` is read-only, and takes one query, such as a SELECT.")
