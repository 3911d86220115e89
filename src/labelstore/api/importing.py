"""Adding votes and gold."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from labelstore.api.base import Verbs, as_source

if TYPE_CHECKING:
    from labelstore.steps.ingest import Imported


class ImportingVerbs(Verbs):
    def import_(
        self,
        *sources: Any,
        task: str | None = None,
        classes: Sequence[str] | None = None,
        source: str | None = None,
        rows: str | None = None,
        case: str | None = None,
        dry_run: bool = False,
        **reading: Any,
    ) -> list[Imported]:
        """Add the votes in files, pandas frames or Arrow tables: all of them, or none.

        The keywords are the command's options, such as `kind`, `item`, `label` and `skip_bad`.
        """
        from labelstore.importers import ReadOptions
        from labelstore.steps import ingest

        declared = (
            next(csv.reader([classes], skipinitialspace=True), [])
            if isinstance(classes, str)
            else classes
        )
        names = None if declared is None else [str(name) for name in declared]
        options = ingest.ImportOptions(
            ReadOptions(**reading), task, names, source, rows, case, dry_run
        )
        return ingest.add(self._workspace, [as_source(one) for one in sources], options)

    def gold(self, source: Any, *, task: str | None = None, **options: Any) -> Imported:
        """Add known answers from a table of items and labels. They outrank the votes."""
        return self.import_(source, task=task, format="gold", **options)[0]
