"""Reading a backup's tables in any format. Opening it as a store would lock it and migrate it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from labelstore.db import connect, content
from labelstore.db.duck import DuckDatabase, sandbox
from labelstore.db.session import Session
from labelstore.errors import InputError

_RUNS = "SELECT task_id, run_id, started_at FROM _runs WHERE step = 'train'"


@dataclass(frozen=True)
class Backup:
    hidden: Path
    published: Path
    url: str | None

    def blobs(self) -> pa.Table:
        return self._query(content.EVERY_BLOB)

    def trainings(self) -> list[dict[str, object]]:
        """The same rows as the function `trainings` gives for a live store."""
        return list(self._query(_RUNS).to_pylist())

    def _query(self, sql: str) -> pa.Table:
        database = connect.database(self.url, self.published, self.hidden)
        if not isinstance(database, DuckDatabase):
            return database.query(sql)
        # The published copy first: the store may be in use, and nobody waits for its readers.
        for file in filter(Path.exists, (self.published, database.live)):
            with suppress(duckdb.Error):
                return sandbox.query(file, sql)
        raise InputError(
            f"The database of the backup {self.hidden.parent} cannot be read. "
            "Name another backup, or repair without one."
        )


def trainings(session: Session) -> list[dict[str, object]]:
    """task_id and run_id, with the start that tells a training from another store's."""
    return list(session.arrow(_RUNS).to_pylist())
