"""Turns the store's rows into the arrays that a learner works on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.arrays import to_arrow, to_numpy, whole
from labelstore.db import models, splits, votes
from labelstore.db.content import IMAGE
from labelstore.db.session import Session
from labelstore.db.splits import Groups
from labelstore.db.tasks import Task
from labelstore.db.votes import VoteRows
from labelstore.engine.content import TaskContent
from labelstore.engine.running import StepContext
from labelstore.engine.task_votes import TaskVotes, method_options
from labelstore.engine.workspace import overridden
from labelstore.kernels.coding import Coded
from labelstore.protocols.learning import Split, TaskData
from labelstore.records import NONE, SPLITS, Codes, Floats
from labelstore.steps import aggregate
from labelstore.steps.aggregate import splitting


@dataclass(frozen=True)
class SplitViews:
    """The items and the rows of the split views, under one choice of settings."""

    items: pa.Table
    examples: pa.Table

    @classmethod
    def read(cls, session: Session, task: Task, under: Task) -> SplitViews:
        """`under` is the same task with the settings to read under."""
        return cls(models.items(session, task), models.examples(session, task, under))

    def value_ids(self) -> Codes:
        return np.concatenate(
            [to_numpy(each["value_id"], NONE) for each in (self.items, self.examples)]
        )


@dataclass(frozen=True)
class TaskRows:
    """All that a step reads from the database to build a `TaskData`."""

    votes: VoteRows
    groups: Groups
    views: SplitViews
    method: str

    @classmethod
    def read(cls, session: Session, task: Task) -> TaskRows:
        views = SplitViews.read(session, task, without_assisted_labels(task))
        method = aggregate.method_used(session, task)
        return cls(votes.read(session, task), splits.groups(session, task), views, method)


def without_assisted_labels(task: Task) -> Task:
    """Stored assisted labels come from models of every fold, so training on them would leak."""
    return overridden(task, labels="consensus") if task.settings.labels == "assisted" else task


def task_data(context: StepContext, crowd: TaskVotes, stored: TaskRows) -> TaskData:
    from labelstore.aggregators.outcome import Independent

    items = stored.views.items
    _, items = by_item_code(crowd, to_numpy(items["item_id"]), items)
    return TaskData(
        kind=context.task.kind,
        options=method_options(context.workspace, context.task, context.device),
        votes=crowd.votes,
        everyone=crowd.everyone,
        independent=Independent.of(
            context.task.kind, context.task.settings.method, crowd.votes, crowd.everyone, crowd.gold
        ).everyone,
        method=stored.method,
        names=whole(items["name"].cast(pa.large_string())),
        group_keys=splitting.group_keys(crowd, stored.groups),
        consensus=crowd.label_codes(to_numpy(items["value_id"], NONE)),
        confidence=to_numpy(items["confidence"], np.nan),
        is_tie=to_numpy(items["is_tie"]),
        agreement=to_numpy(items["agreement"], np.nan),
        gold=crowd.gold,
        known=crowd.known,
        content=_CodedContent(TaskContent(context.workspace, context.task, context.device), crowd),
        **_splits(crowd, stored.views),
    )


def with_views(data: TaskData, crowd: TaskVotes, views: SplitViews) -> TaskData:
    return replace(data, **_splits(crowd, views))


def value_ids(session: Session, crowd: TaskVotes, labels: Coded) -> pa.Array:
    """Each row's value id, made where the label is new."""
    codes = np.where(labels.codes == NONE, NONE, labels.codes + len(crowd.votes.labels))
    return crowd.label_ids(session, codes, labels.texts)


def by_item_code(crowd: TaskVotes, item_ids: Codes, rows: Any) -> tuple[Codes, Any]:
    """The codes of the items that the task still has, in order, and their NumPy or Arrow rows."""
    codes = crowd.item_codes(item_ids)
    order = np.argsort(codes, kind="stable")[np.count_nonzero(codes == NONE) :]
    return codes[order], rows[order] if isinstance(rows, np.ndarray) else rows.take(to_arrow(order))


def _splits(crowd: TaskVotes, views: SplitViews) -> dict[str, Any]:
    rows = views.examples
    item, weight = crowd.item_codes(to_numpy(rows["item_id"])), to_numpy(rows["weight"])
    label, split = crowd.label_codes(to_numpy(rows["value_id"])), to_numpy(rows["split"])
    order = np.lexsort((weight, label, item))
    parts = {name: order[split[order] == index] for index, name in enumerate(SPLITS)}
    ids, assigned = to_numpy(views.items["item_id"]), to_numpy(views.items["split"], NONE)
    _, of_item = by_item_code(crowd, ids, assigned)
    named = {name: Split(item[part], label[part], weight[part]) for name, part in parts.items()}
    return {"split": of_item.astype(np.int8), **named}


@dataclass(frozen=True)
class _CodedContent:
    """A task's content under item codes, so that no result depends on the order of attaching."""

    stored: TaskContent
    crowd: TaskVotes

    @property
    def form(self) -> str | None:
        return self.stored.form

    @property
    def has_images(self) -> bool:
        return IMAGE in self.stored.counts

    def embeddings(self) -> tuple[Codes, Floats]:
        return by_item_code(self.crowd, *self.stored.embeddings())

    def pixels(self, side: int) -> tuple[Codes, NDArray[np.uint8]]:
        return by_item_code(self.crowd, *self.stored.pixels(side))

    def image_bytes(self) -> tuple[Codes, pa.Array]:
        return by_item_code(self.crowd, *self.stored.image_bytes())

    def outside(self) -> dict[str, tuple[Codes, Floats]]:
        labels = self.crowd.votes.labels
        code = {name: at for at, name in enumerate(labels.texts[: labels.n_classes].to_pylist())}
        found = {}
        for model, (ids, classes, given) in self.stored.outside().items():
            probabilities = np.zeros((len(ids), labels.n_classes), np.float32)
            for name, column in zip(classes, given.T, strict=True):
                if name in code:
                    probabilities[:, code[name]] = column
            found[model] = by_item_code(self.crowd, ids, probabilities)
        return found
