"""A task's main figures, for the page and the report."""

import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from labelstore.db import flags, listings, overview, review, tasks
from labelstore.db.overview import Row
from labelstore.db.review import Progress
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine.workspace import Workspace, only
from labelstore.protocols.kind import Kind
from labelstore.records import SPLITS
from labelstore.steps.review import cards, queue


@dataclass(frozen=True)
class TaskInfo:
    """What every page shows of its task."""

    name: str
    kind: Kind
    classes: list[str]
    all_tasks: list[str]


@dataclass(frozen=True)
class Changes:
    """What has changed since the aggregation before the last."""

    since: datetime
    summary_before: Row
    summary_now: Row
    n_labels: int
    """The number of items whose label differs from what it was then."""
    by_cause: dict[str, int]
    commonest: list[Row]
    flag_events: dict[str, int]
    """What the last flag run did, by event."""


@dataclass(frozen=True)
class Overview:
    quality: Row
    """The task's row of `task_quality`."""
    sources: dict[str, int]
    """Items by where their label comes from, or `none`, or `removed`."""
    splits: dict[str, int]
    n_ties: int
    agreement: list[int]
    """Items in each tenth of agreement."""
    classes: list[Row]
    """Rows of `class_quality` with `n_items`, in the order that the kind chooses."""
    open_flags: dict[str, int]
    progress: Progress
    main_model: str | None
    metrics: list[Row]
    changes: Changes | None


def task_info(workspace: Workspace, name: str | None = None) -> TaskInfo:
    """Describe the task so named, or the first."""
    with workspace.db.read() as session:
        every = tasks.listed(session, workspace.settings)
        task = only(every if name else every[:1], name)
        classes = cards.class_names(session, task)
    return TaskInfo(task.name, task.kind, classes, [each.name for each in every])


def read(workspace: Workspace, name: str | None = None) -> Overview:
    task = workspace.task(name)
    with workspace.db.read() as session:
        return _overview(session, task)


def _overview(session: Session, task: Task) -> Overview:
    classes = cards.class_names(session, task)
    counts, by_label = overview.label_counts(session, task, each_label=bool(classes))
    by_class = queue.items_by_class(task, by_label)
    splits, tenths = overview.split_sizes(session, task), _items_by("tenth", counts)
    return Overview(
        quality=overview.quality(session, task),
        sources=dict(_items_by("source", counts).most_common()),
        splits={split: splits.get(split, 0) for split in SPLITS},
        n_ties=_items_by("is_tie", counts)[True],
        agreement=[tenths[tenth] for tenth in range(10)],
        classes=_classes(session, task, {name: by_class.get(name, 0) for name in classes}),
        open_flags=review.Waiting(session, task, "flags").by_reason(),
        progress=review.progress(session, task),
        main_model=overview.main_model(session, task).get("model"),
        metrics=overview.model_totals(session, task),
        changes=_changes(session, task),
    )


def _items_by(column: str, counts: list[Row]) -> Counter[Any]:
    totals: Counter[Any] = Counter()
    for row in counts:
        totals[row[column]] += row["n_items"]
    return totals


def _classes(session: Session, task: Task, n_items: dict[str, int]) -> list[Row]:
    rows = {row["class"]: row for row in listings.classes(session, task).to_pylist()}
    order = task.kind.card.overview_order(n_items)
    return [rows[name] | {"n_items": n_items[name]} for name in order]


def _changes(session: Session, task: Task) -> Changes | None:
    aggregations = overview.last_runs(session, task, "aggregate")
    if len(aggregations) < 2:
        return None
    now, before = aggregations
    commonest = overview.commonest_changes(session, task, before["labels_revision"])
    flaggings = overview.last_runs(session, task, "flag")
    return Changes(
        since=before["finished_at"],
        summary_before=json.loads(before["summary"]),
        summary_now=json.loads(now["summary"]),
        n_labels=commonest[0]["n_changed"] if commonest else 0,
        by_cause=overview.changes_by_cause(session, task, before["labels_revision"]),
        commonest=commonest,
        flag_events=flags.events_of(session, flaggings[0]["run_id"]) if flaggings else {},
    )
