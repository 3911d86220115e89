"""Writing results for other programs."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa

from labelstore.api.base import Verbs, as_source
from labelstore.errors import InputError
from labelstore.progress import log

if TYPE_CHECKING:
    import pandas as pd

    from labelstore.exporters.dataset import Dataset
    from labelstore.exporters.formats.cleanlab import Frames
    from labelstore.models.split_dataset import SplitDataset
    from labelstore.steps.export import Exported, Threshold
    from labelstore.steps.queue.recording import Recorded
    from labelstore.steps.queue.sending import Sent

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
        with self._workspace.db.disposable_writes(), self._workspace.db.in_one_go():
            found = self._workspace.task(task)
            return export.write(self._workspace, found, self.output_path(folder), format, options)

    def table(self, split: str, *, task: str | None = None, **options: Any) -> pa.Table:
        """A split as `export` would write it to Parquet, under the same options."""
        return self._dataset(task, "parquet", options).whole(split)

    def frame(self, split: str, *, task: str | None = None, **options: Any) -> pd.DataFrame:
        """As `table`, but as a pandas frame."""
        return self.table(split, task=task, **options).to_pandas()

    def torch_dataset(
        self,
        split: str,
        *,
        task: str | None = None,
        inputs: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> SplitDataset:
        """A split for a `DataLoader`, with the options of `export`.

        `inputs` is image, features or text: by default the first of these that the task has.
        Items without it are left out.
        """
        from labelstore.exporters.targets import targets
        from labelstore.models.split_dataset import SplitDataset

        dataset = self._dataset(task, "parquet", options)
        rows = dataset.with_inputs(split, inputs)
        classes = dataset.labels.names
        arrays = targets(rows, len(classes), dataset.follows_strategy(split)) if classes else {}
        return SplitDataset(rows, classes, arrays, transform)

    def crowd_kit_frame(self, *, task: str | None = None, **options: Any) -> pd.DataFrame:
        """The votes as crowd-kit's `fit` takes them: task, worker, and label or text."""
        from labelstore.exporters.formats.crowd_kit import long_batches

        dataset = self._dataset(task, "crowd-kit", options | {"content": False})
        return pa.concat_tables(long_batches(dataset)).to_pandas()

    def cleanlab_frames(self, *, task: str | None = None, **options: Any) -> Frames:
        """`labels_multiannotator`, `pred_probs` and `items`, for `cleanlab.multiannotator`."""
        from labelstore.exporters.formats.cleanlab import frames

        return frames(self._dataset(task, "cleanlab", options | {"content": False}))

    def queue(self, file: Place, *, task: str | None = None, limit: int | None = None) -> Sent:
        """Write the open flags for experts: to .xlsx as a sheet, or to .json for Label Studio."""
        from labelstore.steps.queue import sending

        found = self._workspace.task(task)
        return sending.write(self._workspace, found, self.output_path(file), limit)

    def verdicts(
        self,
        *sources: Any,
        task: str | None = None,
        reviewer: str | None = None,
        encoding: str | None = None,
        dry_run: bool = False,
    ) -> Recorded:
        """Record the verdicts in filled-in queues (files or frames): all or none, each once."""
        from labelstore.steps.queue import recording

        given = [as_source(source) for source in sources]
        return recording.record(self._workspace, given, task, reviewer, encoding, dry_run)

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

    def _dataset(self, task: str | None, format: str, options: dict[str, Any]) -> Dataset:
        from labelstore.steps import export

        with self._workspace.db.disposable_writes(), self._workspace.db.in_one_go():
            found = self._workspace.task(task)
            return export.in_memory(self._workspace, found, export.Options(**options), format)
