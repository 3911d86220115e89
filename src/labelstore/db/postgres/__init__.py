"""PostgreSQL: the same tables on a server, with COPY for bulk rows and advisory locks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
import pyarrow as pa
import sqlalchemy as sa

from labelstore.db import migrate, schema
from labelstore.db.database import Database, Query, compiled
from labelstore.db.postgres.session import PostgresSession
from labelstore.db.session import Session
from labelstore.errors import DamageError, InputError, UnavailableError
from labelstore.progress import log

# Whatever the server's defaults are: exact floats, ISO times, and standard literals.
# The planner misjudges rows that a transaction has just written, and nested loops then take hours.
_SESSION_SETTINGS = """
    SET standard_conforming_strings = on; SET extra_float_digits = 3; SET DateStyle = ISO;
    SET client_encoding = UTF8; SET jit = off; SET work_mem = '256MB'; SET enable_nestloop = off
"""
_SUMMARISE = """
    SELECT brin_summarize_new_values(c.oid) FROM pg_class c JOIN pg_am a ON a.oid = c.relam
    WHERE relnamespace = to_regnamespace(current_schema()) AND amname = 'brin'
      AND starts_with(relname, '_') AND pg_has_role(relowner, 'USAGE')
"""
_OUTGROWN = """
    SELECT quote_ident(relname) AS relname FROM pg_class
    WHERE relnamespace = to_regnamespace(current_schema()) AND relkind = 'r'
      AND starts_with(relname, '_') AND pg_has_role(relowner, 'USAGE')
      AND (reltuples < 0 OR pg_relation_size(oid) / 8192 > 1.2 * relpages)
"""
# Advisory locks span a database, in which each schema may hold a store.
_LOCK = "SELECT {}(hashtext(current_schema()), hashtext('labelstore ' || :name))"
_BACKUPS = """
    SELECT quote_ident(nspname) FROM pg_namespace
    WHERE regexp_replace(nspname, '_format_[0-9]{4}$', '') = current_schema()
      AND nspname <> current_schema()
"""


def engine_at(url: str) -> sa.Engine:
    address = sa.make_url(url).set(drivername="postgresql+psycopg")
    timeout = {} if "connect_timeout" in address.query else {"connect_timeout": 10}
    # This cursor binds values also for COPY and for several statements at once. The server cannot.
    options = {"cursor_factory": psycopg.ClientCursor, **timeout}
    return sa.create_engine(address, poolclass=sa.NullPool, connect_args=options)


class PostgresDatabase(Database):
    def __init__(self, url: str) -> None:
        self._engine = engine_at(url)

    def exists(self) -> bool:
        with self._session(writing=False) as session:
            return session.one("SELECT to_regclass('alembic_version') IS NOT NULL") is True

    def create(self) -> None:
        with self._session(writing=True) as session:
            if session.one("SELECT to_regclass('alembic_version')") is None:
                migrate.upgrade(session)
                self._commit(session)

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        take = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
        with self._connection() as connection:
            got = PostgresSession(connection).one(_LOCK.format(take), name=name)
            connection.commit()
            try:
                yield got is not False
            finally:
                connection.invalidate()  # closing frees the lock, also if the server has gone

    def publish(self) -> None:
        """Every commit is public already. Fresh statistics and indexes keep queries quick."""
        with suppress(UnavailableError), self._session(writing=False) as session:
            session.rows(_SUMMARISE)
            if tables := [row.relname for row in session.rows(_OUTGROWN)]:
                session.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(tables)}")
            self._commit(session)

    def users_engine(self, before_connecting: Callable[[], object]) -> sa.Engine:
        engine = engine_at(self._engine.url.render_as_string(hide_password=False))

        @sa.event.listens_for(engine, "connect")
        def confine(connection: Any, _record: object) -> None:
            before_connecting()
            connection.execute("SET default_transaction_read_only = on")
            connection.commit()

        return engine

    def query(self, query: Query) -> pa.Table:
        sql, values = compiled(query, self._engine.dialect)
        with self._session(writing=False) as session:
            session.connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            try:
                return session.users_query(sql.strip().rstrip(";"), values)
            except psycopg.Error as error:
                if session.driver.broken:
                    raise
                raise InputError(
                    f"The query failed: {error.diag.message_primary or error}. "
                    "`sql` is read-only, and takes one query, such as a SELECT."
                ) from None

    def require_whole(self, *, quickly: bool = False) -> None:
        with self.read() as session:
            for table in [] if quickly else _own_tables(session):
                session.rows(f'SELECT sum(length(CAST(t AS text))) FROM "{table}" AS t')

    def compact(self) -> bool:
        with self._session(writing=True) as session:
            for (backup,) in (backups := session.rows(_BACKUPS)):
                session.execute(f"DROP SCHEMA {backup} CASCADE")
            tables = ", ".join(f'"{table}"' for table in _own_tables(session))
            self._commit(session)
        with self._connection() as connection:
            outside_transactions = connection.execution_options(isolation_level="AUTOCOMMIT")
            outside_transactions.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {tables}")
        return bool(backups)

    @contextmanager
    def _session(self, writing: bool) -> Iterator[PostgresSession]:
        with self._connection() as connection:
            session = PostgresSession(connection)
            if writing:
                # Ids are counted up from the highest, so writers take turns, as they do on DuckDB.
                session.rows(_LOCK.format("pg_advisory_xact_lock"), name="database")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield session

    def _back_up(self, revision: str) -> None:
        with self._session(writing=True) as session:
            if migrate.revision(session) != revision:
                return  # another process has backed it up and migrated it
            backup = session.one(
                "SELECT quote_ident(current_schema() || :suffix)", suffix=f"_format_{revision}"
            )
            session.execute(f"DROP SCHEMA IF EXISTS {backup} CASCADE; CREATE SCHEMA {backup}")
            for table in [*_own_tables(session), "alembic_version"]:
                session.execute(f'CREATE TABLE {backup}."{table}" AS TABLE "{table}"')
            self._commit(session)
        log.info("The tables of format %s are kept in the schema %s.", revision, backup)

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                connection.exec_driver_sql(_SESSION_SETTINGS)
                connection.commit()
                yield connection
        except (psycopg.Error, sa.exc.DBAPIError) as error:
            cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
            if isinstance(cause, psycopg.errors.DataCorrupted | psycopg.errors.IndexCorrupted):
                raise DamageError(
                    f"PostgreSQL reports damage: {str(cause).strip().splitlines()[0]}. Restore the "
                    "server's own backup, or one of ours with `labelstore copy --database`."
                ) from None
            if not isinstance(
                cause, psycopg.OperationalError | psycopg.errors.InsufficientPrivilege
            ):
                raise
            url = self._engine.url
            raise UnavailableError(
                f"PostgreSQL at {url.host or 'its socket'}, database {url.database}, failed: "
                f"{str(cause).strip().splitlines()[0]}. Nothing was half written. "
                "Check the server and the role's rights, then try again."
            ) from None


def _own_tables(session: Session) -> list[str]:
    """Users may keep tables of their own in the store's schema."""
    ours = schema.whole().tables
    return [table for table in sa.inspect(session.connection).get_table_names() if table in ours]
