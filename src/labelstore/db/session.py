"""One transaction: SQL goes in, and rows or Arrow tables come out."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, date, datetime
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.base import PGDialect

from labelstore.arrays import to_arrow, to_numpy
from labelstore.errors import InputError

Text = str | tuple[str | None, ...]
"""One text, or a list of them. Texts are always bound, and never written into a statement."""
Select = str | sa.SelectBase
"""A query of our own, as text or composed with SQLAlchemy Core."""

_PLACE = re.compile(r"(?<![:\w]):(\w+)")
_LIST_PLACE = re.compile(r"\(__\[POSTCOMPILE_(\w+)\]\)")
_DIALECT = PGDialect(paramstyle="named")  # type: ignore[no-untyped-call]
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Change(NamedTuple):
    """An event with a description, for messages about what was saved or lost."""

    revision: int
    happened_at: datetime
    description: str


class Session(ABC):
    """Queries are SQL that both back ends run, with `:name` for each value (a list after IN)."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection.execution_options(no_parameters=True)
        self.changed = False
        self.events: list[Change] = []
        self.results: list[str] = []
        """What else a commit would save that a user cares about, such as a finished run."""

    def rows(self, sql: Select, /, **values: Any) -> Sequence[sa.Row[*tuple[Any, ...]]]:
        return self._run(*_as_text(sql, values)).all()

    def dicts(self, sql: Select, /, **values: Any) -> list[dict[str, Any]]:
        return [row._asdict() for row in self.rows(sql, **values)]

    def one(self, sql: Select, /, **values: Any) -> Any:
        """The first value of the first row, or None."""
        rows = self.rows(sql, **values)
        return rows[0][0] if rows else None

    def arrow(self, sql: Select, /, **values: Any) -> pa.Table:
        return self._fetch(*_as_text(sql, values))

    def execute(self, sql: str, /, **values: Any) -> None:
        self.changed = True
        self._run(sql, values)

    def insert(self, table: sa.Table, /, **row: Any) -> None:
        places = ", ".join(f":{column}" for column in row)
        self.execute(f"INSERT INTO {table.name} ({', '.join(row)}) VALUES ({places})", **row)

    def append(self, table: sa.Table, data: pa.Table, /, **constants: Any) -> None:
        """Add rows in bulk. Columns are matched by name, and NaN is stored as NULL."""
        if len(data):
            self.changed = True
            self._append(table.name, _without_nan(data), constants)

    def replace(self, table: sa.Table, data: pa.Table, /, **constants: Any) -> None:
        """Put `data` in place of the rows that have these constants, such as a task's."""
        self.delete(table, **constants)
        self.append(table, data, **constants)

    def delete(self, table: sa.Table, /, **values: Any) -> None:
        matching = " AND ".join(f"{column} = :{column}" for column in values)
        self.execute(f"DELETE FROM {table.name} WHERE {matching}", **values)

    def stage(self, name: str, data: pa.Table) -> None:
        """Make `data` a temporary table, in place of any of that name."""
        self.connection.exec_driver_sql(f"DROP TABLE IF EXISTS {name}")
        self._stage(name, _without_nan(data))

    def stage_query(self, name: str, sql: Select, /, **values: Any) -> None:
        """Keep a query's result as a temporary table, until the session ends."""
        self.connection.exec_driver_sql(f"DROP TABLE IF EXISTS {name}")
        text, values = _as_text(sql, values)
        self._run(f"CREATE TEMP TABLE {name} AS {text}", values)

    @abstractmethod
    def _run(self, sql: str, values: dict[str, Any]) -> sa.CursorResult[Any]: ...

    @abstractmethod
    def _fetch(self, sql: str, values: dict[str, Any]) -> pa.Table: ...

    @abstractmethod
    def _append(self, table: str, data: pa.Table, constants: dict[str, Any]) -> None: ...

    @abstractmethod
    def _stage(self, name: str, data: pa.Table) -> None: ...


def now() -> datetime:
    """Times are stored in UTC, without a zone."""
    return datetime.now(UTC).replace(tzinfo=None)


def separated(values: dict[str, Any]) -> tuple[dict[str, str], dict[str, Text]]:
    """By name: the SQL for each value that holds no text, and the texts, which are to be bound."""
    literals: dict[str, str] = {}
    texts: dict[str, Text] = {}
    for name, given in values.items():
        value = given.tolist() if isinstance(given, np.ndarray | np.generic) else given
        if isinstance(value, str):
            texts[name] = storable(value)
        elif not isinstance(value, list | tuple):
            literals[name] = _literal(value)
        elif any(isinstance(member, str) for member in value):
            texts[name] = tuple(member and storable(member) for member in value)
        else:
            # `x IN (NULL)` holds for no x, and is the empty list that both back ends can type.
            literals[name] = f"({', '.join(map(_literal, value or [None]))})"
    return literals, texts


def filled(sql: str, places: dict[str, str]) -> str:
    """The statement with a piece of SQL in each of the named places."""
    return _PLACE.sub(lambda place: places.get(place[1], place[0]), sql)


def storable(text: str) -> str:
    if _UNSTORABLE.search(text):
        raise InputError(
            "A name, label or note holds a NUL or bytes that are not UTF-8. Remove them."
        )
    return text


def _as_text(sql: Select, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """A query in the `:name` form, so that a composed one is bound just as a written one is."""
    if isinstance(sql, str):
        return sql, values
    compiled = sql.compile(dialect=_DIALECT)
    text, values = str(compiled), {**compiled.params, **values}
    if all(len(values[name]) for name in _LIST_PLACE.findall(text)):
        return _LIST_PLACE.sub(r":\1", text), values
    # Our form of an empty list is wrong after NOT IN, so SQLAlchemy spells these lists out.
    expanded = compiled.construct_expanded_state(values)
    return expanded.statement, {**values, **expanded.parameters}


def _literal(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return "NULL" if math.isnan(value) else f"CAST('{value}' AS double precision)"
    if value is None:
        return "NULL"
    if isinstance(value, date):
        return f"'{value}'"
    if isinstance(value, Number | np.bool_):
        return f" {value}"  # after a minus sign, a negative number would begin a comment
    raise TypeError(f"SQL takes no value of type {type(value).__name__}")


def _without_nan(data: pa.Table) -> pa.Table:
    """In both databases NaN is greater than every number, so it would pass any threshold."""
    for index, field in enumerate(data.schema):
        if pa.types.is_floating(field.type):
            numbers = to_numpy(data.column(index), np.nan)
            data = data.set_column(index, field.name, to_arrow(numbers, np.isnan(numbers)))
    return data
