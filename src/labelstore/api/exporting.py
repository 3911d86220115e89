"""Writing results for other programs."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from labelstore.api.base import Verbs
from labelstore.errors import InputError
from labelstore.progress import log

if TYPE_CHECKING:
    from labelstore.steps.export import Exported, Threshold

Place = str | os.PathLike[str]

_ROWS_AT_ONCE = 100_000


class ExportingVerbs(Verbs):
    def export(
        self,
        folder: Place,
        *,
        task: str | None = None,
        format: str = "parquet",
        min_agreement: Threshold = None,
        min_votes: Threshold = None,
        where: str | None = None,
        labels: str | None = None,
        content: bool = True,
    ) -> Exported:
        """Write train, val, test and manifest.json to a folder, whole or not at all.

        Stale labels are aggregated first. `min_agreement`, `min_votes` (each a number, or such as
        `{"train": 0.8}`) and `labels` override the task's settings this time. `where` is a
        condition in SQL on the columns of `item_quality`.
        """
        from labelstore.steps import export

        options = export.Options(min_agreement, min_votes, labels, where, content)
        found = self._workspace.task(task)
        return export.write(self._workspace, found, self.output_path(folder), format, options)

    def write_sql(self, query: str, to: Place | BinaryIO, format: str | None = None) -> int:
        """Write a query's result as csv, json, jsonl or parquet. Returns the number of rows.

        A path's suffix gives the format, and the file appears whole or not at all.
        """
        from labelstore.exporters import tables, whole_file

        opened: AbstractContextManager[BinaryIO]
        if isinstance(to, str | os.PathLike):
            path = self.output_path(to)
            format, opened = format or path.suffix[1:].lower(), whole_file.replacing(path)
        else:
            opened = nullcontext(to)
        if format not in tables.WRITERS:
            raise InputError(
                f"{format!r} is not a format. Give the file a known suffix, or pass --format with "
                f"one of: {', '.join(tables.WRITERS)}."
            )
        result = tables.in_seconds(self._workspace.query(query))
        starts = range(0, len(result) or 1, _ROWS_AT_ONCE)
        with opened as file:
            guarded = tables.WRITERS[format](file, (result.slice(s, _ROWS_AT_ONCE) for s in starts))
        if guarded:
            log.warning(tables.guard_note(guarded))
        return len(result)

    def output_path(self, place: Place) -> Path:
        """A place to write to, refused if it is one of the store's own files."""
        path, store = Path(place).expanduser(), self._workspace
        for own in (store.hidden, store.published, store.settings_path):
            if path.resolve().is_relative_to(own.resolve()):
                raise InputError(f"{path} is a part of the store. Write somewhere else.")
        return path
