"""Asking the store questions in SQL."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa

from labelstore.api.base import Verbs

if TYPE_CHECKING:
    import pandas as pd


class QueryingVerbs(Verbs):
    def sql(self, query: str) -> pd.DataFrame:
        """The result of a read-only query on the views."""
        return self.arrow(query).to_pandas()

    def arrow(self, query: str) -> pa.Table:
        """As `sql`, but as an Arrow table."""
        return self._workspace.query(query)
