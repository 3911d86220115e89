"""PostgreSQL: the same tables on a server, with COPY for bulk rows and advisory locks."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv

from labelstore.db import migrate, schema
from labelstore.db.database import Database
from labelstore.db.session import Session, rendered
from labelstore.errors import DamageError, InputError, UnavailableError
from labelstore.progress import log

_ROWS_AT_ONCE = 100_000
_ARROW_TYPES = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "numeric": pa.float64(),
    "timestamp": pa.timestamp("us"),
    "date": pa.date32(),
}
# Whatever the server's defaults are: exact floats, ISO times, and literals as we quote them.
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
    SELECT relname FROM pg_class
    WHERE relnamespace = to_regnamespace(current_schema()) AND relkind = 'r'
      AND starts_with(relname, '_') AND pg_has_role(relowner, 'USAGE')
      AND (reltuples < 0 OR pg_relation_size(oid) / 8192 > 1.2 * relpages)
"""
_BACKUPS = """
    SELECT quote_ident(nspname) FROM pg_namespace
    WHERE regexp_replace(nspname, '_format_[0-9]{4}$', '') = current_schema()
      AND nspname <> current_schema()
"""


def engine_at(url: str) -> sa.Engine:
    address = sa.make_url(url).set(drivername="postgresql+psycopg")
    timeout = {} if "connect_timeout" in address.query else {"connect_timeout": 10}
    return sa.create_engine(address, poolclass=sa.NullPool, connect_args=timeout)


class PostgresSession(Session):
    def _cursor(self) -> Any:
        driver: Any = self.connection.connection.driver_connection
        return driver.cursor()

    def _fetch(self, sql: str) -> pa.Table:
        with self._cursor() as cursor:
            # A prepared statement is exactly one, so the text cannot end the COPY and go on.
            cursor.execute(f"SELECT * FROM (\n{sql}\n) AS result LIMIT 0", prepare=True)
            names = [column.name for column in cursor.description]
            schema = pa.schema(
                (str(place), _ARROW_TYPES.get(column.type_display.split("(")[0], pa.string()))
                for place, column in enumerate(cursor.description)
            )
            text = io.BytesIO()
            with cursor.copy(f"COPY (\n{sql}\n) TO STDOUT (FORMAT csv)") as copy:
                text.writelines(copy)
        return _parsed(text.getbuffer(), schema).rename_columns(names)

    def _append(self, table: str, data: pa.Table, constants: dict[str, Any]) -> None:
        for name, value in constants.items():
            data = data.append_column(name, pa.repeat(value, len(data)))
        statement = f"COPY {table} ({', '.join(data.column_names)}) FROM STDIN (FORMAT csv)"
        with self._cursor() as cursor, cursor.copy(statement) as copy:
            for batch in data.to_batches(_ROWS_AT_ONCE):
                text = pa.BufferOutputStream()
                csv.write_csv(batch, text, csv.WriteOptions(include_header=False))
                copy.write(memoryview(text.getvalue()))
        if len(data) > _ROWS_AT_ONCE:
            self.connection.exec_driver_sql(f"ANALYZE {table}")

    def _stage(self, name: str, data: pa.Table) -> None:
        names = {arrow: name for name, arrow in reversed(_ARROW_TYPES.items())}
        columns = ", ".join(f"{f.name} {names.get(f.type, 'varchar')}" for f in data.schema)
        self.connection.exec_driver_sql(f"CREATE TEMP TABLE {name} ({columns})")
        self._append(name, data, {})

    def stage_query(self, name: str, sql: str, /, **values: Any) -> None:
        super().stage_query(name, sql, **values)
        self.connection.exec_driver_sql(f"ANALYZE {name}")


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
            got = connection.exec_driver_sql(f"SELECT {take}({_lock_key(name)})").scalar()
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

    def query(self, sql: str) -> pa.Table:
        with self._session(writing=False) as session:
            session.connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            try:
                return session._fetch(sql.strip().rstrip(";"))
            except psycopg.Error as error:
                if session.connection.connection.driver_connection.broken:  # type: ignore[union-attr]
                    raise
                raise InputError(
                    f"The query failed: {error.diag.message_primary or error}. "
                    "`sql` is read-only, and takes one query, such as a SELECT."
                ) from None

    def require_whole(self) -> None:
        with self.read() as session:
            for table in _own_tables(session):
                session.rows(f'SELECT sum(length(CAST(t AS text))) FROM "{table}" AS t')

    def compact(self) -> None:
        with self._session(writing=True) as session:
            for (backup,) in session.rows(_BACKUPS):
                session.execute(f"DROP SCHEMA {backup} CASCADE")
            tables = ", ".join(f'"{table}"' for table in _own_tables(session))
            self._commit(session)
        with self._connection() as connection:
            outside_transactions = connection.execution_options(isolation_level="AUTOCOMMIT")
            outside_transactions.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {tables}")

    @contextmanager
    def _session(self, writing: bool) -> Iterator[Session]:
        with self._connection() as connection:
            # Ids are counted up from the highest, so writers take turns, as they do on DuckDB.
            connection.exec_driver_sql(
                f"SELECT pg_advisory_xact_lock({_lock_key('database')})"
                if writing
                else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield PostgresSession(connection)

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


def _lock_key(name: str) -> str:
    """Advisory locks span a database, in which each schema may hold a store."""
    return rendered("hashtext(current_schema()), hashtext(:name)", {"name": f"labelstore {name}"})


def _parsed(text: memoryview, schema: pa.Schema) -> pa.Table:
    """COPY's CSV, in which NULL is nothing and the empty string is two quotes."""
    if not text:
        return schema.empty_table()
    return csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(column_names=schema.names, block_size=1 << 24),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=schema,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            true_values=["t"],
            false_values=["f"],
        ),
    )
