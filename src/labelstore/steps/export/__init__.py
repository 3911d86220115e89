"""The export step: the curated splits, as files or in memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from labelstore.db import export, history, runs
from labelstore.db.runs import Run
from labelstore.db.tasks import Task
from labelstore.engine import running
from labelstore.engine.content import TaskContent
from labelstore.engine.running import Facts
from labelstore.engine.workspace import Workspace, overridden
from labelstore.errors import InputError, UnavailableError
from labelstore.exporters import destination, formats, manifest
from labelstore.exporters.dataset import Dataset
from labelstore.exporters.formats import Format, Need
from labelstore.keywords import Threshold
from labelstore.progress import bar, log
from labelstore.records import SPLITS
from labelstore.steps import aggregate, sequence
from labelstore.steps.aggregate import strategies
from labelstore.steps.export import account, selection
from labelstore.steps.export.selection import Selection, Snapshot

if TYPE_CHECKING:
    from labelstore.models.split_dataset import SplitDataset

_ATTEMPTS = 5
_MODELS_COLUMNS = re.compile(r"\b(suspicion|assisted_\w+)\b", re.IGNORECASE)
_STRINGS = re.compile("'[^']*'")


@dataclass(frozen=True)
class Options:
    """What overrides the task's settings for one export."""

    min_agreement: Threshold = None
    min_votes: Threshold = None
    labels: str | None = None
    where: str | None = None
    content: bool = True


@dataclass(frozen=True)
class Exported:
    folder: Path
    run: Run
    manifest: dict[str, Any]

    @property
    def notes(self) -> list[str]:
        return list(self.manifest["notes"])


def write(
    workspace: Workspace, saved: Task, folder: Path, format_name: str, options: Options
) -> Exported:
    """Export to a folder, and record that in `runs`."""
    format, database = formats.named(format_name, saved.kind), workspace.db
    task = _with_options(saved, options, format.uses)
    settings = {"format": format_name, "labels": task.settings.labels, **_filter(task, options)}
    # The lock shows `status` that this export is running. Only another export waits for it.
    with database.lock(running.lock_name(task, "export")):
        with database.write() as session:
            runs.mark_interrupted(session, task, "export")
            run = runs.begin(session, task, "export", {"folder": str(folder.absolute())}, settings)
        try:
            with destination.replacing(folder) as draft:
                aggregated, snapshot = _read(workspace, saved, task, options, format.uses)
                with database.write() as session:
                    runs.set_revision(session, run, snapshot.revision)
                facts = {
                    "task": task.name,
                    "kind": task.kind.name,
                    "run": run.id,
                    "exported_at": f"{run.started_at:%Y-%m-%dT%H:%M:%SZ}",
                    "aggregate_run": aggregated.id,
                    "method": saved.settings.method,
                    "scheme": snapshot.scheme,
                    **settings,
                }
                facts |= _fill(draft, format, *_select(workspace, task, options, snapshot, format))
                written = manifest.write(draft, facts)
        except BaseException as error:
            running.record_failure(workspace, run, error)
            raise
        with database.write(publish=True) as session:
            run = runs.finish(session, run, "succeeded", _summary(folder, written))
    return Exported(folder, run, written)


def in_memory(workspace: Workspace, saved: Task, options: Options, format_name: str) -> Dataset:
    """What `write` would give to the format. Nothing is recorded."""
    format = formats.named(format_name, saved.kind)
    task = _with_options(saved, options, format.uses)
    _, snapshot = _read(workspace, saved, task, options, format.uses)
    chosen, content = _select(workspace, task, options, snapshot, format)
    return chosen.dataset(content, lambda n_items: None)


def torch_dataset(
    dataset: Dataset, split: str, inputs: str | None, transform: Callable[[Any], Any] | None
) -> SplitDataset:
    """A split with one sort of content: `inputs`, or else the first that the task has."""
    from labelstore.models.split_dataset import SplitDataset

    present = [name for name in ("image", "features", "text") if name in dataset.schema.names]
    if inputs and inputs not in present:
        raise InputError(f"The task has no {inputs!r}. It has: {', '.join(present) or 'none'}.")
    rows = dataset.whole(split)
    if present:
        inputs = inputs or present[0]
        rows = rows.drop_columns([name for name in present if name != inputs])
        if lacking := rows[inputs].null_count:
            log.warning("Left out %s rows of %s that have no %s.", f"{lacking:,}", split, inputs)
            rows = rows.filter(rows[inputs].is_valid())
    targets = dataset.labels.torch_targets(rows, dataset.follows_strategy(split))
    return SplitDataset(rows, dataset.labels.names, targets, transform)


def _with_options(task: Task, options: Options, uses: tuple[Need, ...]) -> Task:
    given = asdict(options)
    thresholds = {}
    for name in ("min_agreement", "min_votes"):
        thresholds[name] = value = given[name]
        if isinstance(value, Mapping):
            if unknown := value.keys() - SPLITS:
                raise InputError(f"{min(unknown)!r} is not a split. Use train, val or test.")
            thresholds[name] = {s: task.settings.least(name, s) for s in SPLITS} | dict(value)
    if "votes" in uses and options.labels not in (None, "consensus"):
        raise InputError("This format holds the votes themselves, so --labels has no part in it.")
    labels = "consensus" if "votes" in uses else options.labels
    return overridden(task, labels=labels, **thresholds)


def _filter(task: Task, options: Options) -> Facts:
    least = task.settings.least
    return {
        "filter": {
            "min_agreement": {split: least("min_agreement", split) for split in SPLITS},
            "min_votes": {split: least("min_votes", split) for split in SPLITS},
            "where": options.where,
        }
    }


def _read(
    workspace: Workspace, saved: Task, task: Task, options: Options, uses: tuple[Need, ...]
) -> tuple[Run, Snapshot]:
    """Bring the labels up to date, and read them as they are at one moment."""
    database = workspace.db
    aggregated = running.run(workspace, saved, aggregate.STEP)
    if task.settings.labels == "assisted":
        _require_fresh_models(workspace, saved, "The assisted labels")
    elif found := _MODELS_COLUMNS.search(_STRINGS.sub("", options.where or "")):
        _require_fresh_models(workspace, saved, f"The values of {found[0]}")
    strategies.prepare(workspace, saved, task.settings.labels)
    if options.where is None:
        with database.rehearse() as session:
            return aggregated, selection.read(session, task, uses)

    # The sandbox has a transaction of its own, so a label may change between the two reads.
    for _ in range(_ATTEMPTS):
        with database.read() as session:
            before = history.latest(session)
        matching = _matching(workspace, task, options.where)
        with database.rehearse() as session:
            if history.latest(session) == before:
                return aggregated, selection.read(session, task, uses, matching)
    raise UnavailableError("Labels kept changing while --where was applied. Try again later.")


def _require_fresh_models(workspace: Workspace, task: Task, subject: str) -> None:
    with workspace.db.read() as session:
        if any(sequence.named(step).is_stale(session, task) for step in ("train", "flag")):
            raise InputError(
                f"{subject} of task {task.name!r} are stale or not there yet, so nothing was "
                "exported. `labelstore run` brings them up to date."
            )


def _matching(workspace: Workspace, task: Task, condition: str) -> pa.Table:
    try:
        return workspace.query(export.matching(task, condition))
    except InputError as error:
        raise InputError(
            f'--where takes a condition on the columns of item_quality, such as "entropy < 0.5 '
            f"AND label <> 'other'\". {error}"
        ) from None


def _select(
    workspace: Workspace, task: Task, options: Options, snapshot: Snapshot, format: Format
) -> tuple[Selection, TaskContent | None]:
    chosen, attached = Selection(task, snapshot), TaskContent(workspace, task)
    content = attached if options.content and attached.counts else None
    amounts = {
        "images": content.image_sizes if content else None,
        "votes": chosen.votes.counts if chosen.votes else None,
        "predictions": chosen.probabilities.counts if chosen.probabilities else None,
    }
    for need in format.uses:
        amount = amounts[need]
        if amount and (has := amount(chosen.item_ids) > 0).any():
            chosen.keep_only(has, f"no {need}")
        elif need in format.requires:
            remedy = "Attach some, and drop --no-content" if need == "images" else "Import some"
            raise InputError(f"This format holds {need}, and there are none to export. {remedy}.")
    return chosen, content


def _fill(draft: Path, format: Format, chosen: Selection, content: TaskContent | None) -> Facts:
    """Write the format's files, and say what is in them."""
    left_out = chosen.left_out()
    with bar("Exporting", len(chosen.item_ids) - len(left_out.split)) as advance:
        dataset = chosen.dataset(content, advance)
        notes = format.write(dataset, draft) or []
    splits, removed = account.splits(dataset, left_out), account.removed(dataset, left_out)
    return {
        "classes": dataset.labels.numbers,
        "features": content.feature_names if content else [],
        "splits": splits,
        "removed": removed,
        "notes": account.warnings(splits, removed) + notes,
    }


def _summary(folder: Path, written: Facts) -> Facts:
    items = {split: facts["items"] for split, facts in written["splits"].items()}
    removed = sum(sum(facts["removed"].values()) for facts in written["splits"].values())
    sizes = ", ".join(f"{n_items:,} {split}" for split, n_items in items.items())
    message = f"{sizes} items to {folder}; {removed:,} left out."
    return {"message": message, "items": items, "removed": removed, "notes": written["notes"]}
