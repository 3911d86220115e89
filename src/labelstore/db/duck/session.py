"""A transaction on DuckDB, into and out of which bulk rows move as Arrow."""

from typing import Any

import pyarrow as pa

from labelstore.db.session import Session, rendered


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
