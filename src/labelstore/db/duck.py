"""DuckDB: a live file that our processes open in turns, and a published copy for everyone else."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import sqlalchemy as sa
from filelock import FileLock, Timeout

from labelstore.db import migrate
from labelstore.db.database import Database
from labelstore.db.lingering import Lingering
from labelstore.db.session import Session, rendered
from labelstore.errors import InputError, UnavailableError
from labelstore.files import flush
from labelstore.progress import log

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "memory_limit": "4GB",  # past this it spills to disk, and leaves room for models
}
_NO_PROGRESS_BAR = "SET enable_progress_bar = false"  # in a notebook, it would print to the output
_FILE_FORMAT = "v1.2.0"  # any DuckDB client from this version on opens the published copy


def engine_at(path: Path) -> sa.Engine:
    return sa.create_engine(
        sa.URL.create("duckdb", database=str(path)),
        poolclass=sa.NullPool,
        connect_args={"config": _CONFIG | {"storage_compatibility_version": _FILE_FORMAT}},
    )


class DuckSession(Session):
    @property
    def _driver(self) -> Any:
        return self.connection.connection.driver_connection

    def _fetch(self, sql: str) -> pa.Table:
        return self._driver.sql(sql).to_arrow_table()

    def _append(self, table: str, data: pa.Table, constants: dict[str, Any]) -> None:
        columns = ", ".join([*data.column_names, *constants])
        values = ", ".join(["*", *(f":{name}" for name in constants)])
        self._consume(rendered(f"INSERT INTO {table} ({columns}) SELECT {values}", constants), data)

    def _stage(self, name: str, data: pa.Table) -> None:
        self._consume(f"CREATE TEMP TABLE {name} AS SELECT *", data)

    def _consume(self, statement: str, data: pa.Table) -> None:
        # As a stream of row groups: DuckDB writes those in parallel, and does not import pandas.
        # A chunk would end its row group early, and the checkpoint would write them all again.
        stream = data.combine_chunks().to_reader(max_chunksize=122_880).__arrow_c_stream__()
        self._driver.register("_arrow_rows", stream)
        self.connection.exec_driver_sql(f"{statement} FROM _arrow_rows")
        self._driver.unregister("_arrow_rows")


class DuckDatabase(Database):
    def __init__(self, published: Path, hidden: Path) -> None:
        self._published = published
        self._hidden = hidden
        self._live = hidden / "live.duckdb"
        self._behind = hidden / "unpublished"
        self._lingering: Lingering | None = None

    @cached_property
    def _engine(self) -> sa.Engine:
        return engine_at(self._live)

    def exists(self) -> bool:
        return self._live.exists()

    def live_files(self) -> list[Path]:
        """The live database and its log. Under the lock `database` they are a whole store."""
        return [self._live, _log_of(self._live)]

    def create(self) -> None:
        with _failures(), self.lock("database"):
            if self.exists():
                return
            draft = self._hidden / "new.duckdb"
            for leftover in self._hidden.glob("new.duckdb*"):
                leftover.unlink()
            engine = engine_at(draft)
            sa.event.listen(engine, "do_execute", _execute_with_literals)
            with engine.begin() as connection:
                migrate.upgrade(DuckSession(connection))
            _require_checkpointed(draft)
            self._behind.touch()
            draft.replace(self._live)
            flush(self._hidden)

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        with ExitStack() as held:
            # Whoever is next in line for the database holds a lock that says so.
            with self._file_lock("next", wait) if name == "database" else nullcontext():
                got = held.enter_context(self._file_lock(name, wait))
            yield got

    @contextmanager
    def kept_open(self, idle_seconds: float) -> Iterator[None]:
        @contextmanager
        def opened() -> Iterator[None]:
            with self.lock("database"), self._engine.connect():
                yield

        def is_wanted() -> bool:
            with self._file_lock("next", wait=False) as got:
                return not got

        if self._lingering:
            yield
            return
        with closing(Lingering(opened, is_wanted, idle_seconds)) as self._lingering:
            try:
                yield
            finally:
                self._lingering = None

    @contextmanager
    def _file_lock(self, name: str, wait: bool) -> Iterator[bool]:
        lock = FileLock(self._hidden / "locks" / name)
        with ExitStack() as held:
            try:
                held.enter_context(lock.acquire(blocking=wait, poll_interval=0.005))
            except Timeout:
                got = False
            else:
                got = True
            yield got

    def publish(self) -> None:
        if self._published.exists() and not self._behind.exists():
            return
        try:
            self._publish()
        except UnavailableError as error:
            # The work is committed, and the next command publishes it.
            log.warning("%s is not up to date. %s", self._published, error)

    def query(self, sql: str) -> pa.Table:
        if self._behind.exists() or not self._published.exists():
            self._publish()
        try:
            # Attached, not opened: a connection that this process holds would give an old copy.
            with closing(duckdb.connect(":memory:", config=_CONFIG)) as sandbox:
                path = {"path": str(self._published)}
                sandbox.execute(rendered("ATTACH :path AS store (READ_ONLY); USE store", path))
                sandbox.execute(_NO_PROGRESS_BAR)
                _require_query(sandbox.extract_statements(sql))
                sandbox.execute(
                    "SET temp_directory = ''; RESET memory_limit; SET python_enable_replacements = "
                    "false; SET enable_external_access = false; SET lock_configuration = true"
                )
                return sandbox.execute(sql).to_arrow_table()
        except duckdb.Error as error:
            raise InputError(f"The query failed: {error}") from None

    @contextmanager
    def _session(self, writing: bool) -> Iterator[Session]:
        lingering = self._lingering
        turn = lingering.turn() if lingering else self.lock("database")
        with _failures(), turn, self._engine.connect() as connection:
            connection.begin()
            connection.exec_driver_sql(_NO_PROGRESS_BAR)
            yield DuckSession(connection)

    def _commit(self, session: Session) -> None:
        self._behind.touch()  # first, so that no crash leaves the copy behind unnoticed
        super()._commit(session)

    def _back_up(self, revision: str) -> None:
        with _failures(), self.lock("database"):
            backup = self._hidden / f"backup-format-{revision}.duckdb"
            with self._engine.connect() as connection:
                found = migrate.revision(DuckSession(connection))
            if found == revision:  # else another process has backed it up and migrated it
                self._copy_live(backup)

    def _publish(self) -> None:
        with _failures(), self.lock("database"):
            if self._behind.exists() or not self._published.exists():
                _log_of(self._published).unlink(missing_ok=True)
                self._copy_live(self._published)
                self._behind.unlink(missing_ok=True)

    def _copy_live(self, target: Path) -> None:
        """Under the lock, with no connection open: copying an open file drops DuckDB's own lock."""
        if _log_of(self._live).exists():
            with self._engine.begin() as connection:
                connection.exec_driver_sql("CHECKPOINT")
            _require_checkpointed(self._live)
        draft = self._hidden / "copy.duckdb"
        try:
            draft.unlink(missing_ok=True)
            shutil.copyfile(self._live, draft)
            flush(draft)
            draft.chmod(0o444)
            draft.replace(target)
            flush(target.parent)
        finally:
            draft.unlink(missing_ok=True)


def _execute_with_literals(cursor: Any, statement: str, names: Any, _context: Any) -> bool:
    """Alembic looks for its own table with a parameter, at which DuckDB would import pandas."""
    if names:
        cursor.execute(f"PREPARE sought AS {statement}")
        cursor.execute(f"EXECUTE sought({', '.join(map(repr, names))})")
    return bool(names)


def _log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")


def _require_checkpointed(database: Path) -> None:
    """Closing a database folds its log in, and says nothing if the disk had no room for that."""
    if _log_of(database).exists():
        raise OSError(f"DuckDB could not finish writing {database}")


def _require_query(statements: list[Any]) -> None:
    # PIVOT arrives as a CREATE of a temporary type, then a SELECT.
    kinds = [statement.type.name for statement in statements]
    if kinds[-1:] != ["SELECT"] or set(kinds[:-1]) - {"CREATE"}:
        raise InputError("`sql` is read-only, and takes one query, such as a SELECT.")


@contextmanager
def _failures() -> Iterator[None]:
    """Turns a disk's failures into our own error."""
    try:
        yield
    except (OSError, duckdb.Error, sa.exc.DBAPIError) as error:
        cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
        if not isinstance(cause, OSError | duckdb.OperationalError | duckdb.FatalException):
            raise
        raise UnavailableError(
            f"The store could not be read or written: {cause}. What was committed is safe. "
            "Check the disk's free space and permissions, then try again."
        ) from error
