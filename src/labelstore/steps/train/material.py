"""From the store's rows to the arrays that the learning modules work on, and back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.arrays import to_arrow, to_numpy, whole
from labelstore.db import models, splits, tasks, votes
from labelstore.db.content import IMAGE
from labelstore.db.session import Session
from labelstore.db.splits import Groups
from labelstore.db.tasks import Task
from labelstore.db.votes import VoteRows
from labelstore.engine.content import TaskContent
from labelstore.engine.crowd import TaskVotes, method_options
from labelstore.engine.running import StepContext
from labelstore.engine.workspace import overridden
from labelstore.kernels.coding import Coded
from labelstore.protocols.learning import Material, Split
from labelstore.records import NONE, SPLITS, Codes, Floats
from labelstore.steps import aggregate
from labelstore.steps.aggregate import splitting


@dataclass(frozen=True)
class Curated:
    """The items and the rows of the split views, under one choice of settings."""

    items: pa.Table
    examples: pa.Table

    @classmethod
    def read(cls, session: Session, task: Task, under: Task) -> Curated:
        """Under other settings of the task; the views follow its own again afterwards."""
        tasks.apply_settings(session, under)
        curated = cls(models.items(session, task), models.examples(session, task))
        tasks.apply_settings(session, task)
        return curated

    def value_ids(self) -> Codes:
        return np.concatenate([to_numpy(each["value_id"], NONE) for each in vars(self).values()])


@dataclass(frozen=True)
class Stored:
    votes: VoteRows
    groups: Groups
    curated: Curated
    method: str

    @classmethod
    def read(cls, session: Session, task: Task) -> Stored:
        curated = Curated.read(session, task, without_assisted_labels(task))
        method = aggregate.method_used(session, task)
        return cls(votes.read(session, task), splits.groups(session, task), curated, method)


def without_assisted_labels(task: Task) -> Task:
    """Stored assisted labels hold what models learnt from every fold, so no fold may learn them."""
    return overridden(task, labels="consensus") if task.settings.labels == "assisted" else task


def material_of(context: StepContext, crowd: TaskVotes, stored: Stored) -> Material:
    from labelstore.aggregators.outcome import Independent

    items = stored.curated.items
    _, items = by_item_code(crowd, to_numpy(items["item_id"]), items)
    return Material(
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
        content=_Content(TaskContent(context.workspace, context.task, context.device), crowd),
        **_splits(crowd, stored.curated),
    )


def recurated(material: Material, crowd: TaskVotes, curated: Curated) -> Material:
    return replace(material, **_splits(crowd, curated))


def value_ids(session: Session, crowd: TaskVotes, labels: Coded) -> pa.Array:
    """Each row's value id, made where the label is new."""
    codes = np.where(labels.codes == NONE, NONE, labels.codes + len(crowd.votes.labels))
    return crowd.label_ids(session, codes, labels.texts)


def by_item_code(crowd: TaskVotes, item_ids: Codes, rows: Any) -> tuple[Codes, Any]:
    """The codes of the items that the task still has, in order, and their NumPy or Arrow rows."""
    codes = crowd.item_codes(item_ids)
    order = np.argsort(codes, kind="stable")[np.count_nonzero(codes == NONE) :]
    return codes[order], rows[order] if isinstance(rows, np.ndarray) else rows.take(to_arrow(order))


def _splits(crowd: TaskVotes, curated: Curated) -> dict[str, Any]:
    rows = curated.examples
    item, weight = crowd.item_codes(to_numpy(rows["item_id"])), to_numpy(rows["weight"])
    label, split = crowd.label_codes(to_numpy(rows["value_id"])), to_numpy(rows["split"])
    order = np.lexsort((weight, label, item))
    parts = {name: order[split[order] == index] for index, name in enumerate(SPLITS)}
    ids, dealt = to_numpy(curated.items["item_id"]), to_numpy(curated.items["split"], NONE)
    _, of_item = by_item_code(crowd, ids, dealt)
    views = {name: Split(item[part], label[part], weight[part]) for name, part in parts.items()}
    return {"split": of_item.astype(np.int8), **views}


@dataclass(frozen=True)
class _Content:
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
