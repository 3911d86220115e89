"""A transaction on PostgreSQL, into and out of which bulk rows move by COPY."""

import io
from typing import Any

import psycopg
import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv

from labelstore.db.session import Select, Session, filled, separated

_Parameters = dict[str, str | None] | None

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


class PostgresSession(Session):
    @property
    def driver(self) -> Any:
        return self.connection.connection.driver_connection

    def users_query(self, sql: str, values: _Parameters) -> pa.Table:
        """The text goes to the server untouched. Unlike our usual cursor, this one can prepare."""
        return self._copied(psycopg.Cursor(self.driver), sql, values)

    def _run(self, sql: str, values: dict[str, Any]) -> sa.CursorResult[Any]:
        return self.connection.exec_driver_sql(*_bound(sql, values))

    def _fetch(self, sql: str, values: dict[str, Any]) -> pa.Table:
        return self._copied(self.driver.cursor(), *_bound(sql, values))

    def _copied(self, cursor: Any, sql: str, parameters: _Parameters) -> pa.Table:
        with cursor:
            # Only a single statement can be prepared, so the text cannot add another after COPY.
            cursor.execute(f"SELECT * FROM (\n{sql}\n) AS result LIMIT 0", parameters, prepare=True)
            names = [column.name for column in cursor.description]
            schema = pa.schema(
                (str(place), _ARROW_TYPES.get(column.type_display.split("(")[0], pa.string()))
                for place, column in enumerate(cursor.description)
            )
            text = io.BytesIO()
            with cursor.copy(f"COPY (\n{sql}\n) TO STDOUT (FORMAT csv)", parameters) as copy:
                text.writelines(copy)
        return _parsed(text.getbuffer(), schema).rename_columns(names)

    def _append(self, table: str, data: pa.Table, constants: dict[str, Any]) -> None:
        for name, value in constants.items():
            data = data.append_column(name, pa.repeat(value, len(data)))
        statement = f"COPY {table} ({', '.join(data.column_names)}) FROM STDIN (FORMAT csv)"
        with self.driver.cursor() as cursor, cursor.copy(statement) as copy:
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

    def stage_query(self, name: str, sql: Select, /, **values: Any) -> None:
        super().stage_query(name, sql, **values)
        self.connection.exec_driver_sql(f"ANALYZE {name}")


def _bound(sql: str, values: dict[str, Any]) -> tuple[str, _Parameters]:
    """The statement and its parameters. psycopg treats `%` as special only if there are any."""
    places, texts = separated(values)
    parameters: dict[str, str | None] = {}
    for name, text in texts.items():
        members = enumerate([text] if isinstance(text, str) else text)
        own = {f"{name} {place}": member for place, member in members}
        marks = ", ".join(f"%({key})s" for key in own)
        places[name] = marks if isinstance(text, str) else f"({marks})"
        parameters |= own
    return filled(sql.replace("%", "%%") if texts else sql, places), parameters or None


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
