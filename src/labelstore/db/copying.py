"""Copying all of a store's tables, as they were at one moment."""

from collections.abc import Iterator

import pyarrow as pa
import sqlalchemy as sa

from labelstore.db import schema
from labelstore.db.database import Database
from labelstore.db.duck import DuckDatabase
from labelstore.db.duck.session import DuckSession
from labelstore.db.session import Session
from labelstore.errors import InputError
from labelstore.progress import bar

_ROWS_AT_ONCE = 1_000_000
_PAGES_AT_ONCE = 10_000  # of 8 kB


def copy_tables(source: Database, target: Database, *changes: str) -> None:
    """Into an unused database. Between DuckDB files, that is a copy of the bytes.

    `changes` describe the copy to a user who interrupts the command afterwards.
    """
    if isinstance(source, DuckDatabase) and isinstance(target, DuckDatabase):
        source.copy_live(target.live)
    else:
        source.require_whole(quickly=True)
        _transfer(source, target, changes)


def _transfer(source: Database, target: Database, changes: tuple[str, ...]) -> None:
    """Table by table, in one transaction on each side."""
    target.create()
    tables = schema.whole().sorted_tables
    with (
        source.read() as reading,
        target.write() as writing,
        bar("Copying tables", len(tables)) as advance,
    ):
        _require_empty(writing)
        writing.results.extend(changes)
        for table in tables:
            writing.execute(f"DELETE FROM {table.name}")
            for rows in _pieces(reading, table):
                writing.append(table, rows)
            advance(1)


def require_unused(database: Database) -> None:
    if database.exists():
        with database.read() as session:
            _require_empty(session)


def _require_empty(session: Session) -> None:
    if session.rows("SELECT 1 FROM _tasks UNION ALL SELECT 1 FROM _events LIMIT 1"):
        raise InputError("That database holds a store already. Name an empty one.")


def _pieces(session: Session, table: sa.Table) -> Iterator[pa.Table]:
    """By where the rows lie, which needs no key and reads each row once."""
    select = f"SELECT {', '.join(table.columns.keys())} FROM {table.name}"
    if isinstance(session, DuckSession):
        end = session.one(f"SELECT coalesce(max(rowid), -1) + 1 FROM {table.name}")
        size, within = _ROWS_AT_ONCE, "rowid >= {} AND rowid < {}"
    else:
        end = session.one(
            "SELECT pg_relation_size(:table) / CAST(current_setting('block_size') AS integer)",
            table=str(table.name),
        )
        size, within = _PAGES_AT_ONCE, "ctid >= '({},0)' AND ctid < '({},0)'"
    for start in range(0, end, size):
        yield session.arrow(f"{select} WHERE {within.format(start, start + size)}")
