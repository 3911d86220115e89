"""A database that lasts for one call, and touches no file."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock

import pyarrow as pa
import sqlalchemy as sa

from labelstore import interrupts
from labelstore.db import migrate
from labelstore.db.database import Database, Query
from labelstore.db.duck.engine import NO_PROGRESS_BAR, config
from labelstore.db.duck.session import DuckSession
from labelstore.db.session import Session

_FIRST_USE = Lock()


class MemoryDatabase(Database):
    """One transaction on empty tables that all calls share. It is never committed."""

    _is_current = True

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def exists(self) -> bool:
        return True

    def create(self) -> None:
        """The tables are there."""

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[bool]:
        return nullcontext(True)

    def publish(self) -> None:
        """It has no other client."""

    def query(self, query: Query) -> pa.Table:
        return DuckSession(self._connection).arrow(str(query))

    @contextmanager
    def _session(self, writing: bool) -> Iterator[Session]:
        with interrupts.allowed():
            yield DuckSession(self._connection)

    def _commit(self, session: Session) -> None:
        """All sessions share one transaction, so they see the change without a commit."""


@contextmanager
def in_memory() -> Iterator[MemoryDatabase]:
    with _FIRST_USE:
        engine = _empty_tables().engine
    with engine.connect() as connection:
        connection.begin()
        connection.exec_driver_sql(NO_PROGRESS_BAR)
        yield MemoryDatabase(connection)


@cache
def _empty_tables() -> sa.Connection:
    """The tables are made once, since that is slow. They last while this connection is open."""
    settings = {name: value for name, value in config().items() if name != "memory_limit"}
    engine = sa.create_engine(
        sa.URL.create("duckdb", database=":memory:labelstore"),
        poolclass=sa.NullPool,
        connect_args={"config": settings | {"temp_directory": ""}},
    )
    connection = engine.connect()
    with interrupts.deferred(), connection.begin():
        migrate.upgrade(DuckSession(connection))
    return connection
