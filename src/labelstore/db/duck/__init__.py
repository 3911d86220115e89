"""DuckDB: a live file that our processes open in turns, and a published copy for everyone else."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import duckdb
import pyarrow as pa
import sqlalchemy as sa

from labelstore import files, interrupts
from labelstore.db import events, migrate
from labelstore.db.database import Database, Query
from labelstore.db.duck import damage, engine, journal, sandbox
from labelstore.db.duck.engine import engine_at, log_of
from labelstore.db.duck.session import DuckSession
from labelstore.db.duck.turns import KeptTurn, file_lock
from labelstore.db.session import Session
from labelstore.errors import DamageError, InputError, UnavailableError
from labelstore.progress import log

__all__ = ["DuckDatabase", "engine_at"]


class DuckDatabase(Database):
    def __init__(self, published: Path, hidden: Path) -> None:
        self.published, self.hidden = published, hidden
        self.live = hidden / "live.duckdb"
        self.journal = hidden / "events.log"
        self.draft = hidden / "draft.duckdb"
        """Any new database file, while it is written under the lock `database`."""
        self.set_aside = hidden / "damaged"
        self.is_published = hidden / "published"
        """Holds the copy's size and time while it is up to date. If lost, we publish again."""
        self._kept: KeptTurn | None = None
        self._was_checked = False
        self._published_revision: int | None = None

    @cached_property
    def _engine(self) -> sa.Engine:
        return engine_at(self.live)

    def exists(self) -> bool:
        has_existed = self.published.exists() or self.journal.exists()
        if has_existed and not self.live.exists():
            raise self.damage_error("it is missing")
        return self.live.exists()

    def create(self) -> None:
        with self.alone():
            if self.exists():
                return
            with self.replacing(self.live) as draft:
                new = engine_at(draft)
                sa.event.listen(new, "do_execute", engine.execute_without_pandas)
                with new.begin() as connection:
                    migrate.upgrade(DuckSession(connection))

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        with interrupts.deferred(), self._lock(name, wait) as got, interrupts.allowed():
            yield got

    @contextmanager
    def kept_open(self, idle_seconds: float) -> Iterator[None]:
        @contextmanager
        def opened() -> Iterator[None]:
            with self._turn(writing=True), self._engine.connect():
                yield

        def is_wanted() -> bool:
            with self._file_lock("next", wait=False) as got:
                return not got

        if self._kept:
            yield
            return
        with interrupts.deferred(), closing(KeptTurn(opened, is_wanted, idle_seconds)) as kept:
            self._kept = kept
            try:
                with interrupts.allowed():
                    yield
            finally:
                self._kept = None

    def publish(self) -> None:
        try:
            self._publish()
        except UnavailableError as error:
            # The work is committed, and the next command publishes it.
            log.warning("%s is not up to date. %s", self.published, error)

    def query(self, query: Query) -> pa.Table:
        with suppress(UnavailableError):
            self._publish()
        try:
            if self.is_behind():  # the disk is full, or on Windows a client has the copy open
                with self.alone(), _query_failures():
                    return sandbox.query(self.live, query)
            with _query_failures():
                return sandbox.query(self.published, query)
        except duckdb.Error as error:
            if not damage.find(self.published):
                raise InputError(f"The query failed: {error}") from None
        log.warning("%s was damaged, and is made again.", self.published)
        self.is_published.unlink(missing_ok=True)
        return self.query(query)

    def users_engine(self, before_connecting: Callable[[], object]) -> sa.Engine:
        def current_copy() -> Path:
            before_connecting()
            self._publish()
            return self.published

        return sandbox.engine(current_copy)

    def require_whole(self, *, quickly: bool = False) -> None:
        with self.alone():
            self._require_whole(self.live)
        self._published_revision = None
        self._require_up_to_date()

    def copy_live(self, target: Path) -> None:
        """Write a checked copy of the file, with its log folded in."""
        with self.alone():
            self._checkpoint()
            shutil.copyfile(self.live, target)
        self._require_whole(target)

    def compact(self) -> bool:
        with self.alone():
            self._checkpoint()
            with self.replacing(self.live) as draft, engine.attached(self.live) as connection:
                connection.execute(f"SET temp_directory = {engine.quoted(self._spill)}")
                connection.execute(f"ATTACH {engine.quoted(draft)} AS new")
                connection.execute("COPY FROM DATABASE store TO new")
            self.is_published.unlink(missing_ok=True)
            for backup in (backups := list(self.hidden.glob("backup-format-*.duckdb"))):
                files.remove(backup)
            files.remove_folder(self.set_aside)
            files.remove_folder(self._spill)
        self.rewrite_journal()
        self._publish()
        return bool(backups)

    def rewrite_journal(self) -> None:
        with self._session(writing=False) as session:
            journal.rewrite(self.journal, events.every(session))

    def is_behind(self) -> bool:
        with suppress(FileNotFoundError):
            return self.is_published.read_bytes() != files.stamp(self.published)
        return True

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep the file closed. Reading its bytes while it is open would drop DuckDB's own lock."""
        with self._failures(), self.lock("database"):
            yield

    def damage_error(self, found: str) -> DamageError:
        return DamageError(
            f"The database {self.live} is damaged: {found}. Nothing was published or copied from "
            "it. `labelstore verify --repair` restores it, and says what is lost."
        )

    @contextmanager
    def replacing(
        self, target: Path, *, read_only: bool = False, change: str | None = None
    ) -> Iterator[Path]:
        """As `files.replacing`, for a database file. The caller holds the lock `database`."""
        files.remove(log_of(self.draft))
        with files.replacing(target, draft=self.draft, read_only=read_only, change=change) as draft:
            yield draft
            _require_checkpointed(draft)
            files.remove(log_of(target))

    @property
    def _spill(self) -> Path:
        return self.live.with_name(f"{self.live.name}.tmp")

    def _file_lock(self, name: str, wait: bool) -> AbstractContextManager[bool]:
        return file_lock(self.hidden / "locks" / name, wait)

    @contextmanager
    def _lock(self, name: str, wait: bool) -> Iterator[bool]:
        with ExitStack() as held:
            with ExitStack() as in_line:
                if name == "database":  # whoever is next in line holds a lock that says so
                    in_line.enter_context(self._file_lock("next", wait))
                got = held.enter_context(self._file_lock(name, wait))
            yield got

    @contextmanager
    def _turn(self, writing: bool) -> Iterator[None]:
        with self._lock("database", wait=True):
            if not self.live.exists():  # DuckDB would make an empty one
                raise self.damage_error("it is missing")
            # What is written to a damaged file may be lost with it.
            if writing and not self._was_checked:
                with interrupts.allowed():
                    self._require_whole(self.live)
                    self._look_at_published()
                self._was_checked, self._is_current = True, False
            yield

    @contextmanager
    def _session(self, writing: bool) -> Iterator[Session]:
        kept = self._kept
        turn = kept.turn() if kept else self._turn(writing)
        with (
            self._failures(),
            interrupts.deferred(),
            turn,
            self._engine.connect() as connection,
            interrupts.allowed(),
        ):
            connection.begin()
            connection.exec_driver_sql(engine.NO_PROGRESS_BAR)
            session = DuckSession(connection)
            if not self._is_current:
                self._require_every_commit(session)
            yield session

    def _commit(self, session: Session) -> None:
        self.is_published.unlink(missing_ok=True)  # first, so that a crash leaves no copy trusted
        new = session.events if self.journal.exists() else events.every(session)
        with interrupts.deferred():
            super()._commit(session)
            with suppress(OSError):  # the commit is saved, so a full disk must not fail it now
                journal.append(self.journal, new)

    def _back_up(self, revision: str) -> None:
        with self.alone():
            with self._engine.connect() as connection:
                found = migrate.revision(DuckSession(connection))
            if found == revision:  # else another process has backed it up and migrated it
                self._keep_copy(self.hidden / f"backup-format-{revision}.duckdb")

    def _publish(self) -> None:
        if not self.is_behind():
            return
        self._require_up_to_date()
        with self.alone():
            if self.is_behind():
                self._keep_copy(self.published)
                self.is_published.write_bytes(files.stamp(self.published))

    def _keep_copy(self, target: Path) -> None:
        self._checkpoint()
        with self.replacing(target, read_only=True) as draft:
            shutil.copyfile(self.live, draft)
            self._require_whole(draft)

    def _checkpoint(self) -> None:
        if log_of(self.live).exists():
            with interrupts.deferred(), self._engine.begin() as connection:
                # CHECKPOINT alone leaves a log that holds only a commit which a kill cut short.
                connection.exec_driver_sql("CREATE TABLE _logged (n integer); DROP TABLE _logged")
            with interrupts.deferred(), self._engine.begin() as connection:
                connection.exec_driver_sql("CHECKPOINT")
            _require_checkpointed(self.live)

    def _require_whole(self, file: Path) -> None:
        if found := damage.find(file):
            raise self.damage_error(found)

    def _look_at_published(self) -> None:
        """Read the copy's revision. Once is enough, since we then see every later commit."""
        if self._published_revision is None:
            self._published_revision = damage.last_revision(self.published) or 0

    def _require_up_to_date(self) -> None:
        self._look_at_published()
        with self._session(writing=False) as session:
            self._require_every_commit(session)

    def _require_every_commit(self, session: Session) -> None:
        """DuckDB does not notice a lost log, or an old file beside a newer log, so we check."""
        last, is_gapless = events.extent(session)
        logged = [change.revision for change in journal.read(self.journal, only_last=True)]
        if not is_gapless or last < max([*logged, self._published_revision or 0]):
            self._was_checked, self._published_revision = False, None  # a repair may change both
            raise self.damage_error("it lacks changes that the store has seen")

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """Turns damage, and a disk's failures, into our own errors."""
        try:
            yield
        except (OSError, duckdb.Error, sa.exc.DBAPIError) as error:
            cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
            if isinstance(cause, duckdb.Error) and self.live.exists():
                with suppress(OSError, duckdb.Error), self.lock("database"):
                    self._require_whole(self.live)
            if isinstance(cause, duckdb.OutOfMemoryException):
                raise MemoryError from error
            if not isinstance(cause, OSError | duckdb.OperationalError | duckdb.FatalException):
                raise
            remedy = "Check the disk's free space and permissions"
            if isinstance(cause, PermissionError) and cause.filename2 == str(self.published):
                remedy = f"Close the programs that have {self.published.name} open"  # on Windows
            raise UnavailableError(
                f"The store could not be read or written: {cause}. What was committed is safe. "
                f"{remedy}, then try again."
            ) from error


def _require_checkpointed(database: Path) -> None:
    """Closing a database folds its log in, and says nothing if the disk had no room for that."""
    if log_of(database).exists():
        raise OSError(f"DuckDB could not finish writing {database}")


@contextmanager
def _query_failures() -> Iterator[None]:
    """Errors that can only be the query's fault. Any other may come from damage."""
    try:
        yield
    except (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError) as error:
        raise InputError(f"The query failed: {error}") from None
