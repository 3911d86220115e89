"""What a back end gives the steps: transactions, locks, and a safe place for users' SQL."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from labelstore import interrupts
from labelstore.db import migrate
from labelstore.db.session import Session
from labelstore.errors import InputError

Query = str | sa.SelectBase | sa.TextClause
"""A user's query."""

_BETWEEN_STEPS = 0.2  # seconds; a step that computes for longer does so with the database closed
_publishing_later: ContextVar["Database | None"] = ContextVar("publishing_later", default=None)


class Database(ABC):
    """Keep every session short and never open one inside another: on DuckDB they take turns."""

    _is_current = False

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A consistent view of the live tables."""
        with self._current(writing=False) as session:
            yield session

    @contextmanager
    def write(self, *, publish: bool = False) -> Iterator[Session]:
        """A transaction that commits when its block ends well. Writers take turns."""
        with self._current(writing=True) as session:
            yield session
            if session.changed:
                self._commit(session)
        if publish and _publishing_later.get() is not self:
            self.publish()

    @contextmanager
    def rehearse(self) -> Iterator[Session]:
        """A transaction that is always rolled back, to see what a change would do."""
        with self._current(writing=True) as session:
            yield session

    @contextmanager
    def in_one_go(self) -> Iterator[None]:
        """A block of several steps, which commit one by one and are published once, at its end."""
        token = _publishing_later.set(self)
        try:
            with self.kept_open(_BETWEEN_STEPS):
                yield
        finally:
            _publishing_later.reset(token)
            self.publish()

    def kept_open(self, idle_seconds: float) -> AbstractContextManager[None]:
        """Within the block, sessions start faster. Other processes still get their turn."""
        return nullcontext()

    def require_writable(self) -> None:  # noqa: B027
        """Raise StoreError for a read-only store. Call it before changing any of its files."""

    def disposable_writes(self) -> AbstractContextManager[None]:
        """Allow writes that a read needs. A read-only store makes them in a temporary copy."""
        return nullcontext()

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def create(self) -> None:
        """Make the tables, unless they are there."""

    @abstractmethod
    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[bool]:
        """A lock that ends with its process. Yields whether it was acquired."""

    @abstractmethod
    def publish(self) -> None:
        """Let outside clients see every commit so far."""

    @abstractmethod
    def query(self, query: Query) -> pa.Table:
        """The result of a user's query, which can neither write nor reach a file."""

    def users_engine(self, before_connecting: Callable[[], object]) -> sa.Engine:
        """An engine whose connections can do what `query` can."""
        raise NotImplementedError

    def require_whole(self, *, quickly: bool = False) -> None:  # noqa: B027
        """Raise DamageError if a part is lost or changed. `quickly` skips a server's scan."""

    def compact(self) -> bool:
        """Leave no trace of deleted rows in any copy that the store keeps, and free their space.

        Returns whether a backup of an older format went too.
        """
        return False

    @abstractmethod
    def _session(self, writing: bool) -> AbstractContextManager[Session]:
        """An open transaction, rolled back at the end unless it was committed."""

    def _back_up(self, revision: str) -> None:  # noqa: B027
        """Keep a copy of the tables, before a migration."""

    def _commit(self, session: Session) -> None:
        with interrupts.saving(*(event.description for event in session.events), *session.results):
            session.connection.commit()

    @contextmanager
    def _current(self, writing: bool) -> Iterator[Session]:
        with self._session(writing) as session:
            revision = migrate.HEAD if self._is_current else migrate.revision(session)
            if revision == migrate.HEAD:
                self._is_current = True
                yield session
                return
        migrate.require_known(revision)
        self._back_up(revision)
        with self._session(writing=True) as session:
            migrate.upgrade(session)
            self._commit(session)
        with self._current(writing) as session:
            yield session


def compiled(query: Query, dialect: sa.Dialect) -> tuple[str, Any]:
    """The query's text, and its values as the driver binds them; None for a plain text."""
    if isinstance(query, str):
        return query, None
    if not isinstance(query, sa.SelectBase | sa.TextClause):
        raise InputError("`sql` is read-only, and takes a string or a SQLAlchemy select().")
    try:
        state = query.compile(dialect=dialect).construct_expanded_state()
    except sa.exc.SQLAlchemyError as error:
        raise InputError(f"The query cannot be compiled: {error}") from None
    values = {
        name: state.processors[name](value) if name in state.processors else value
        for name, value in state.parameters.items()
    }
    values = {n: v.item() if isinstance(v, np.generic) else v for n, v in values.items()}
    order = state.positiontup
    return state.statement, values if order is None else [values[name] for name in order]
