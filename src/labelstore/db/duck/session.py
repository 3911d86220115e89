"""A transaction on DuckDB, into and out of which bulk rows move as Arrow."""

from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from labelstore.db.duck.engine import as_variables
from labelstore.db.session import Session, Text, filled, separated


class DuckSession(Session):
    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self._variables: dict[Text, str] = {}
        """Sending texts takes a millisecond, so each is sent once."""

    @property
    def _driver(self) -> Any:
        return self.connection.connection.driver_connection

    def _bound(self, sql: str, values: dict[str, Any]) -> str:
        literals, texts = separated(values)
        if new := [text for text in texts.values() if text not in self._variables]:
            sent = as_variables(self._driver, f"texts_{len(self._variables)}", new)
            self._variables.update(zip(new, sent, strict=True))
        return filled(sql, literals | {name: self._variables[text] for name, text in texts.items()})

    def _run(self, sql: str, values: dict[str, Any]) -> sa.CursorResult[Any]:
        return self.connection.exec_driver_sql(self._bound(sql, values))

    def _fetch(self, sql: str, values: dict[str, Any]) -> pa.Table:
        return self._driver.sql(self._bound(sql, values)).to_arrow_table()

    def _append(self, table: str, data: pa.Table, constants: dict[str, Any]) -> None:
        columns = ", ".join([*data.column_names, *constants])
        values = ", ".join(["*", *(f":{name}" for name in constants)])
        statement = self._bound(f"INSERT INTO {table} ({columns}) SELECT {values}", constants)
        self._consume(statement, data)

    def _stage(self, name: str, data: pa.Table) -> None:
        self._consume(f"CREATE TEMP TABLE {name} AS SELECT *", data)

    def _consume(self, statement: str, data: pa.Table) -> None:
        # As a stream of row groups: DuckDB writes those in parallel, and does not import pandas.
        # A chunk would end its row group early, and the checkpoint would write them all again.
        stream = data.combine_chunks().to_reader(max_chunksize=122_880).__arrow_c_stream__()
        self._driver.register("_arrow_rows", stream)
        self.connection.exec_driver_sql(f"{statement} FROM _arrow_rows")
