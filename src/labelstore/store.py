"""`Store`: the public verbs. Each imports its step when it is called, so commands start quickly."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Unpack

import pyarrow as pa
import sqlalchemy as sa

from labelstore.db import explain, listings
from labelstore.db.annotations import task_of_batch
from labelstore.db.database import Query
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError
from labelstore.keywords import (
    AttachKeywords,
    GoldKeywords,
    ImportKeywords,
    SelectionKeywords,
    SettingKeywords,
    Threshold,
    checked,
)
from labelstore.steps import curate
from labelstore.steps.curate import Edit, Verdict

if TYPE_CHECKING:
    import pandas as pd

    from labelstore.db.verdicts import Action
    from labelstore.exporters.dataset import Dataset
    from labelstore.exporters.formats import Frames
    from labelstore.models.split_dataset import SplitDataset
    from labelstore.results import (
        Attached,
        Copied,
        Effect,
        Erased,
        Explanation,
        Exported,
        Forgotten,
        Imported,
        ItemContent,
        Recorded,
        Report,
        Run,
        Sent,
        TaskSize,
        Verified,
    )

Place = str | os.PathLike[str]


class Store:
    """A folder of tasks. It holds no connection between calls, so there is nothing to close.

    `task` may be left out of every verb while the store has only one.
    """

    def __init__(self, folder: Place) -> None:
        self._workspace = Workspace(Path(folder).expanduser())

    def __repr__(self) -> str:
        return f"labelstore.open({str(self.folder)!r})"

    @property
    def folder(self) -> Path:
        return self._workspace.folder

    @checked
    def import_(
        self, *sources: Any, task: str | None = None, **options: Unpack[ImportKeywords]
    ) -> list[Imported]:
        """Add the votes in files, pandas frames or Arrow tables: all of them, or none."""
        from labelstore.steps import ingest

        given = ingest.ImportOptions.of(task=task, **options)
        return ingest.add(self._workspace, [_as_source(one) for one in sources], given)

    @checked
    def gold(
        self, source: Any, *, task: str | None = None, **options: Unpack[GoldKeywords]
    ) -> Imported:
        """Add known answers from a table of items and labels. They outrank the votes."""
        return self.import_(source, task=task, format="gold", **options)[0]

    @checked
    def undo_import(self, batch: int, *, dry_run: bool = False) -> Effect:
        """Retract the votes and gold of a batch. Its rows stay in `annotations`."""
        with self._workspace.db.read() as session:
            task = task_of_batch(session, batch)
        return self._edit(task, dry_run, curate.undo_import, batch)

    @checked
    def attach(
        self, source: Any, *, task: str | None = None, **options: Unpack[AttachKeywords]
    ) -> Attached:
        """Add a folder of images, or a table of images, texts, features, groups or splits."""
        from labelstore.steps.attach import AttachOptions, attach

        with self._workspace.db.in_one_go():
            chosen = self._workspace.task(task)
            return attach(self._workspace, chosen, _as_source(source), AttachOptions(**options))

    @checked
    def detach(self, what: str, *, task: str | None = None) -> int:
        """Remove all `images`, `texts` or `features`, or the predictions of this name."""
        from labelstore.steps.attach import detach

        return detach(self._workspace, self._workspace.task(task), what)

    @checked
    def content(self, item: str, *, task: str | None = None) -> ItemContent:
        """One item's text and image."""
        from labelstore.engine.content import of_item

        return of_item(self._workspace, self._workspace.task(task), str(item))

    @checked
    def run(
        self,
        *steps: str,
        task: str | None = None,
        method: str | None = None,
        model: str | None = None,
        device: str = "auto",
        cluster: str | None = None,
        force: bool = False,
        on_run: Callable[[Run], None] = lambda run: None,
    ) -> list[Run]:
        """Run what is stale among the steps named, or among aggregate, train and flag.

        Without `task`, it runs every task, and raises for those that failed only at the end. Stale
        labels are always aggregated first. `method` and `model` are saved in the task's settings.
        `cluster` is a Dask scheduler's address, or "local". `on_run` gets each run as it ends.
        """
        from labelstore.steps import sequence

        sequence.in_order(steps)  # an unknown step stops it before any setting is saved
        workspace = self._workspace.on_cluster(cluster)
        with workspace.db.in_one_go():
            if method or model:
                tasks = [workspace.configure(workspace.task(task), method=method, model=model)]
            elif not (tasks := workspace.tasks([task] if task else None)):
                raise InputError("The store has no task yet. `labelstore import FILE` makes one.")
            return sequence.run_stale(workspace, steps, tasks, force, device, on_run)

    @checked
    def stale(self, *steps: str) -> dict[str, list[str]]:
        """What `run` would run: for each task that has any, its stale steps."""
        from labelstore.steps import sequence

        return sequence.stale(self._workspace, steps)

    @checked
    def compare(
        self,
        *,
        labels: Sequence[str] = (),
        min_agreement: Sequence[float] = (),
        splits: Sequence[str] = (),
        seeds: int | None = None,
        task: str | None = None,
        device: str = "auto",
        cluster: str | None = None,
    ) -> pd.DataFrame:
        """Train the task's model under each alternative, and return its rows of `comparisons`.

        `labels` are strategies for `train`. Each threshold of `min_agreement` filters `train` only,
        and is set beside a random subset of equal size. `splits` are schemes, such as `hash-seed1`.
        The task's settings, splits and models stay as they are.
        """
        import pandas as pd

        from labelstore.steps import compare

        workspace = self._workspace.on_cluster(cluster)
        found = workspace.task(task)
        labels, splits = ([each] if isinstance(each, str) else each for each in (labels, splits))
        tried = compare.choices(found, labels, min_agreement, splits)
        return pd.DataFrame(compare.run(workspace, found, tried, seeds, device))

    @checked
    def sql(self, query: Query) -> pd.DataFrame:
        """The result of a read-only query on the views: a string, or a SQLAlchemy `select()`."""
        return self.arrow(query).to_pandas()

    @checked
    def arrow(self, query: Query) -> pa.Table:
        """As `sql`, but as an Arrow table."""
        return self._workspace.query(query)

    @checked
    def write_sql(self, query: Query, to: Place | BinaryIO, format: str | None = None) -> int:
        """Write a query's result as csv, json, jsonl or parquet. Returns the number of rows.

        A path's suffix gives the format, and the file appears whole or not at all.
        """
        from labelstore.exporters.tables import write_result

        place = self.output_path(to) if isinstance(to, str | os.PathLike) else to
        return write_result(lambda: self._workspace.query(query), place, format)

    def engine(self) -> sa.Engine:
        """A read-only SQLAlchemy engine, for reflection and `pandas.read_sql`.

        On DuckDB a connection sees the store as it was when the connection opened.
        """
        return self._workspace.db.users_engine(self._workspace.follow_settings)

    @checked
    def explain(self, item: str, *, task: str | None = None) -> Explanation:
        """An item's votes with their weights, its predictions, its flag and its history."""
        found = self._workspace.task(task)
        with self._workspace.db.read() as session:
            return explain.read(session, found, str(item))

    @checked
    def annotators(self, task: str | None = None) -> pd.DataFrame:
        """The task's rows of `annotator_quality`, the likeliest spammers first."""
        found = self._workspace.task(task)
        with self._workspace.db.read() as session:
            return listings.annotators(session, found).to_pandas()

    @checked
    def classes(self, task: str | None = None) -> pd.DataFrame:
        """The task's classes, with their numbers, votes and agreement."""
        found = self._workspace.task(task)
        with self._workspace.db.read() as session:
            return listings.classes(session, found).to_pandas()

    @checked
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

    @checked
    def table(
        self, split: str, *, task: str | None = None, **options: Unpack[SelectionKeywords]
    ) -> pa.Table:
        """A split as `export` would write it to Parquet, under the same options."""
        return self._dataset(task, "parquet", options).whole(split)

    @checked
    def frame(
        self, split: str, *, task: str | None = None, **options: Unpack[SelectionKeywords]
    ) -> pd.DataFrame:
        """As `table`, but as a pandas frame."""
        return self.table(split, task=task, **options).to_pandas()

    @checked
    def torch_dataset(
        self,
        split: str,
        *,
        task: str | None = None,
        inputs: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        **options: Unpack[SelectionKeywords],
    ) -> SplitDataset:
        """A split for a `DataLoader`, with the options of `export`.

        `inputs` is image, features or text: by default the first of these that the task has.
        Items without it are left out.
        """
        from labelstore.steps.export import torch_dataset

        return torch_dataset(self._dataset(task, "parquet", options), split, inputs, transform)

    @checked
    def crowd_kit_frame(
        self, *, task: str | None = None, **options: Unpack[SelectionKeywords]
    ) -> pd.DataFrame:
        """The votes as crowd-kit's `fit` takes them: task, worker, and label or text."""
        from labelstore.exporters import formats

        dataset = self._dataset(task, "crowd-kit", options | {"content": False})
        return formats.frames("crowd-kit", dataset)

    @checked
    def cleanlab_frames(
        self, *, task: str | None = None, **options: Unpack[SelectionKeywords]
    ) -> Frames:
        """`labels_multiannotator`, `pred_probs` and `items`, for `cleanlab.multiannotator`."""
        from labelstore.exporters import formats

        dataset = self._dataset(task, "cleanlab", options | {"content": False})
        frames: Frames = formats.frames("cleanlab", dataset)
        return frames

    @checked
    def decide(
        self,
        item: str,
        *,
        accept: bool = False,
        label: str | Sequence[str] | None = None,
        remove: bool = False,
        undo: bool = False,
        reviewer: str | None = None,
        note: str | None = None,
        task: str | None = None,
    ) -> str | None:
        """Decide an item's label, above votes and gold. Returns the label that it has now."""
        chosen: dict[Action, bool] = {
            "accept": accept,
            "label": label is not None,
            "remove": remove,
            "undo": undo,
        }
        actions = [action for action, given in chosen.items() if given]
        if len(actions) != 1:
            raise InputError("Give one of --accept, --label, --remove and --undo.")
        label = str(label) if isinstance(label, Number) else label
        verdict = Verdict(str(item), actions[0], label, reviewer, note)
        with self._workspace.db.kept_open(idle_seconds=1):  # opening takes longer than deciding
            found = self._workspace.task(task)
            with self._workspace.db.write() as session:
                curate.decide(session, found, [verdict])
                return listings.label_of(session, found, verdict.item)

    @checked
    def review(
        self,
        *,
        task: str | None = None,
        host: str = "127.0.0.1",
        port: int = 8765,
        token: str | None = None,
        allow_host: Sequence[str] = (),
        on_ready: Callable[[str], None] = print,
    ) -> None:
        """Serve the review page until interrupted. `on_ready` is given its link."""
        from labelstore.ui import review

        access = review.Access.of(host, token, allow_host)
        review.serve(self, access, host, port, lambda port: on_ready(access.link(port, task)), task)

    @checked
    def queue(self, file: Place, *, task: str | None = None, limit: int | None = None) -> Sent:
        """Write the open flags for experts: to .xlsx as a sheet, or to .json for Label Studio."""
        from labelstore.steps.queue import sending

        found = self._workspace.task(task)
        return sending.write(self._workspace, found, self.output_path(file), limit)

    @checked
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

        given = [_as_source(source) for source in sources]
        return recording.record(self._workspace, given, task, reviewer, encoding, dry_run)

    @checked
    def report(self, output: Place = "report.html", *, task: str | None = None) -> Path:
        """Write one self-contained HTML file on a task, or on all. Returns its path."""
        from labelstore.exporters.whole_file import replacing
        from labelstore.ui import report

        path = Path(output).expanduser()
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{path} is no name for an HTML file. Give one such as report.html.")
        text = report.render(self, task)
        with replacing(path) as file:
            file.write(text.encode())
        return path

    @checked
    def ban(self, *annotators: str, task: str | None = None, dry_run: bool = False) -> Effect:
        """Stop counting these annotators' votes, past and future."""
        return self._edit(task, dry_run, curate.ban, [*map(str, annotators)], True)

    @checked
    def unban(self, *annotators: str, task: str | None = None, dry_run: bool = False) -> Effect:
        """Count these annotators' votes again."""
        return self._edit(task, dry_run, curate.ban, [*map(str, annotators)], False)

    @checked
    def add_class(
        self,
        name: str,
        *,
        before: str | None = None,
        task: str | None = None,
        dry_run: bool = False,
    ) -> Effect:
        """Add a class at the end of the list, or `before` another."""
        return self._edit(task, dry_run, curate.add_class, name, before)

    @checked
    def rename_class(
        self, old: str, new: str, *, task: str | None = None, dry_run: bool = False
    ) -> Effect:
        """Rename a class. It keeps its number, and files may go on using the old name."""
        return self._edit(task, dry_run, curate.rename_class, old, new)

    @checked
    def merge_classes(
        self, *names: str, into: str, task: str | None = None, dry_run: bool = False
    ) -> Effect:
        """Count votes for these classes as votes for `into`."""
        return self._edit(task, dry_run, curate.merge_classes, names, into)

    @checked
    def undo_class_edit(self, *, task: str | None = None, dry_run: bool = False) -> Effect:
        """Take back the last add, rename or merge that still stands."""
        return self._edit(task, dry_run, curate.undo_class_edit)

    def tasks(self) -> list[str]:
        """The names of the store's tasks."""
        return [task.name for task in self._workspace.tasks()]

    def task_sizes(self) -> list[TaskSize]:
        """Each task's name and kind, and how much it holds."""
        from labelstore.upkeep import task_edits

        return task_edits.sizes(self._workspace)

    @checked
    def rename_task(self, old: str, new: str) -> None:
        """Give a task another name, in the settings and their jobs too. No result changes."""
        from labelstore.upkeep import task_edits

        task_edits.rename(self._workspace, old, new)

    @checked
    def delete_task(self, name: str, *, yes: bool = False) -> Erased:
        """Erase a task from every file of the store. Without `yes`, it raises and says how much."""
        from labelstore.upkeep import task_edits

        return task_edits.delete(self._workspace, name, yes)

    @checked
    def forget(self, annotator: str, *, task: str | None = None) -> Forgotten:
        """Replace a name by a random one in every file of the store. The votes stay.

        It acts on all tasks unless `task` is given.
        """
        from labelstore.upkeep import forgetting

        return forgetting.forget(self._workspace, str(annotator), task)

    @checked
    def settings(self, task: str | None = None) -> dict[str, Any]:
        """A task's settings, defaults included."""
        return self._workspace.task(task).settings.model_dump()

    @checked
    def configure(self, task: str | None = None, **settings: Unpack[SettingKeywords]) -> None:
        """Save settings of a task in labelstore.toml, such as `min_agreement=0.8`."""
        self._workspace.configure(self._workspace.task(task), **settings)
        self._workspace.tasks()
        self._workspace.db.publish()

    @checked
    def schedule(
        self, *jobs: str, once: bool = False, tell: Callable[[str], None] = print
    ) -> list[Report]:
        """Run the jobs on their schedules until interrupted, or with `once` now.

        With `once`, it runs those named, or all, and returns a report on each.
        """
        from labelstore import scheduler

        if once:
            return scheduler.run_once(self.folder, jobs, tell)
        if jobs:
            raise InputError("Jobs are named only with --once. The scheduler runs them all.")
        scheduler.serve(self.folder, tell)
        return []

    @checked
    def status(self, task: str | None = None) -> dict[str, Any]:
        """The state of every task's steps and of every job, with a sentence for each problem.

        A step's state is `up to date`, `stale`, `never run`, `running`, `failed` or `interrupted`.
        """
        from labelstore.upkeep import status

        return status.of_store(self._workspace, task)

    @checked
    def runs(self, task: str | None = None, *, limit: int = 20) -> list[dict[str, Any]]:
        """The last runs of steps, newest first. One whose process died is `interrupted`."""
        from labelstore.upkeep import status

        return status.recent_runs(self._workspace, task, limit)

    @checked
    def job_runs(self, *, limit: int = 20) -> list[dict[str, Any]]:
        """The last runs of the scheduler's jobs, newest first."""
        from labelstore.upkeep import status

        return status.recent_job_runs(self._workspace, limit)

    @checked
    def copy(self, folder: Place, *, database: str | None = None) -> Copied:
        """Make a new store that is this one as of one moment, while others go on using it.

        Its tables go into DuckDB, or into the empty PostgreSQL database at `database`.
        """
        from labelstore.upkeep import copying

        if str(folder).startswith(("postgresql:", "postgres:")):
            raise InputError(
                "A store on a server needs a folder too, for its settings, weights and content: "
                "labelstore copy FOLDER --database URL."
            )
        return copying.copy(self._workspace, Path(folder).expanduser(), database)

    @checked
    def verify(self, *, repair: bool = False, backup: Place | None = None) -> Verified:
        """Check the settings, the database, the content and the weights against their checksums.

        The result's `damage` is empty if all is whole. `repair` restores what it can from the
        store's own copies and from `backup`, a folder that `copy` made; see `mended` and `lost`.
        """
        from labelstore.upkeep import verify

        if repair:
            return verify.repair(self._workspace, Path(backup).expanduser() if backup else None)
        if backup:
            raise InputError("--backup goes with --repair. To check a backup, name it as --store.")
        return verify.Verified(verify.damage(self._workspace, thorough=True))

    @checked
    def output_path(self, place: Place) -> Path:
        """A place to write to, refused if it is one of the store's own files."""
        path, store = Path(place).expanduser(), self._workspace
        for own in (store.hidden, store.published, store.settings_path):
            if path.resolve().is_relative_to(own.resolve()):
                raise InputError(f"{path} is a part of the store. Write somewhere else.")
        return path

    def _dataset(self, task: str | None, format: str, options: Mapping[str, Any]) -> Dataset:
        from labelstore.steps import export

        with self._workspace.db.disposable_writes(), self._workspace.db.in_one_go():
            found = self._workspace.task(task)
            return export.in_memory(self._workspace, found, export.Options(**options), format)

    def _edit(
        self, task: str | None, dry_run: bool, edit: Callable[..., Edit], *arguments: Any
    ) -> Effect:
        found = self._workspace.task(task)
        return curate.apply(self._workspace, found, edit(found, *arguments), dry_run)


def _as_source(source: Any) -> Any:
    """A path as a Path; a frame or an Arrow table as it is."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else source
