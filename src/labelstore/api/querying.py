"""Asking the store questions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa

from labelstore.api.base import Verbs
from labelstore.db import explain
from labelstore.db.explain import Explanation

if TYPE_CHECKING:
    import pandas as pd


class QueryingVerbs(Verbs):
    def sql(self, query: str) -> pd.DataFrame:
        """The result of a read-only query on the views."""
        return self.arrow(query).to_pandas()

    def arrow(self, query: str) -> pa.Table:
        """As `sql`, but as an Arrow table."""
        return self._workspace.query(query)

    def explain(self, item: str, *, task: str | None = None) -> Explanation:
        """An item's votes with their weights, its predictions, its flag and its history."""
        found = self._workspace.task(task)
        with self._workspace.db.read() as session:
            return explain.read(session, found, str(item))
