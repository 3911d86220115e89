"""A store that this process may not write, such as a backup on a read-only mount.

DuckDB and the locks need to write even for reading, so the work is done on a temporary copy.
"""

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import pyarrow as pa
import sqlalchemy as sa

from labelstore import files
from labelstore.db.database import Query
from labelstore.db.duck import DuckDatabase, sandbox
from labelstore.db.duck.engine import log_of
from labelstore.db.session import Session
from labelstore.errors import DamageError, InputError, StoreError


def is_read_only(database: DuckDatabase) -> bool:
    paths = (database.hidden, database.live)
    return any(path.exists() and not os.access(path, os.W_OK) for path in paths)


class ReadOnlyDatabase(DuckDatabase):
    def __init__(self, original: DuckDatabase) -> None:
        scratch = Path(tempfile.mkdtemp(prefix="labelstore-"))
        weakref.finalize(self, files.remove_folder, scratch)
        super().__init__(scratch / original.published.name, scratch)
        self.original = original
        self._copied: object = None
        self._may_write = False

    def exists(self) -> bool:
        return self.original.exists()

    @contextmanager
    def write(self, *, publish: bool = False) -> Iterator[Session]:
        if not self._may_write:
            self.require_writable()
        with super().write() as session:
            yield session

    def require_writable(self) -> None:
        raise StoreError(
            f"The store at {self.original.hidden.parent} is read-only, so nothing was changed. "
            "Give this user the right to write it, or make a store that can be changed with "
            "`labelstore copy FOLDER`."
        )

    @contextmanager
    def disposable_writes(self) -> Iterator[None]:
        with self.alone():
            self._refresh()
        before, self._may_write = self._may_write, True
        try:
            yield
        finally:
            self._may_write = before

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        with super().lock(name, wait=wait) as got:
            yield got and (wait or not _is_held(self.original.hidden / "locks" / name))

    def publish(self) -> None:
        """Nobody else sees the temporary copy."""

    def query(self, query: Query) -> pa.Table:
        if self._copied is None and not self.original.is_behind():
            with suppress(duckdb.Error):  # the retry below tells a bad query from damage
                return sandbox.query(self.original.published, query)
        with self.alone():
            self._refresh()
            self._require_whole(self.live)
            try:
                return sandbox.query(self.live, query)
            except duckdb.Error as error:
                raise InputError(f"The query failed: {error}") from None

    def users_engine(self, before_connecting: Callable[[], object]) -> sa.Engine:
        def refreshed() -> None:
            with self.read():  # which also brings an older format up to date
                pass
            before_connecting()

        return super().users_engine(refreshed)

    def require_whole(self, *, quickly: bool = False) -> None:
        with self.alone():
            self._refresh()
        super().require_whole()

    def damage_error(self, found: str) -> DamageError:
        return self.original.damage_error(found)

    @contextmanager
    def _turn(self, writing: bool) -> Iterator[None]:
        with self._lock("database", wait=True):
            self._refresh()
        with super()._turn(writing):
            yield

    def _look_at_published(self) -> None:
        """The check protects the published copy from writes, and this class makes none."""

    def _commit(self, session: Session) -> None:
        self.is_published.unlink(missing_ok=True)
        session.connection.commit()

    def _back_up(self, revision: str) -> None:
        """The original stays as it is."""

    def _refresh(self) -> None:
        """Another user may be writing, so copy until no file changed during the copy."""
        pairs = [
            (self.original.journal, self.journal),
            (self.original.live, self.live),
            (log_of(self.original.live), log_of(self.live)),
        ]
        while not self._may_write and (now := [files.stamp(f) for f, _ in pairs]) != self._copied:
            self.is_published.unlink(missing_ok=True)
            self._copied, self._is_current, self._was_checked = None, False, False
            for file, copy in pairs:
                copy.unlink(missing_ok=True)
                with suppress(FileNotFoundError):
                    shutil.copyfile(file, copy)
            self._copied = now


def _is_held(lock: Path) -> bool:
    """Whether a process of another user holds it. filelock would open it for writing."""
    if sys.platform == "win32" or not lock.exists():
        return False
    import fcntl

    with lock.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
