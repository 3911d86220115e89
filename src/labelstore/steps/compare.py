"""Training under alternatives, to see which labels, filters or splits serve a model best."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from labelstore.arrays import table, to_strings
from labelstore.db import models, splits, votes
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.db.votes import VoteRows
from labelstore.engine import content, model_files, running
from labelstore.engine.crowd import TaskVotes, method_options
from labelstore.engine.running import Facts, Step, StepContext
from labelstore.engine.workspace import Workspace, overridden
from labelstore.errors import InputError
from labelstore.kernels.grouping import distinct
from labelstore.kernels.hashing import uniform
from labelstore.protocols.learning import Alternative, CannotTrain, Material, Metric, Split
from labelstore.records import SPLITS
from labelstore.steps import flag, sequence, train
from labelstore.steps.aggregate import splitting, strategies
from labelstore.steps.aggregate.splitting import Assignment, StoredSplits
from labelstore.steps.train.material import (
    Curated,
    Stored,
    material_of,
    recurated,
    without_assisted_labels,
)

MOST_FITS = 500
_CLASS_LABELS = ("consensus", "nda", "votes", "assisted")
_TEXT_LABELS = ("random", "rasa", "rover", "votes", "all-votes", "everything")
_CONTROL_SEED = 2**34

_ToDeal = tuple[VoteRows, list[tuple[Task, StoredSplits]]]
"""What it takes to split the items under each rule other than the task's."""


@dataclass(frozen=True)
class Choice:
    name: str
    task: Task
    """Under the settings to try."""
    control_of: int | None = None
    """The choice whose size `train` is cut to, at random."""

    @property
    def rule(self) -> str:
        return splitting.rule_name(self.task.settings)


def choices(
    task: Task, labels: Sequence[str], thresholds: Sequence[float], schemes: Sequence[str]
) -> list[Choice]:
    """Each alternative changes one setting. With none given, the kind's usual label strategies."""
    if not all(0 <= threshold <= 1 for threshold in thresholds):
        raise InputError("Thresholds of agreement are numbers from 0 to 1, such as 0.6 and 0.8.")
    if not (labels or thresholds or schemes):
        labels = _CLASS_LABELS if task.kind.has_classes else _TEXT_LABELS
    found = [Choice(f"labels {name}", overridden(task, labels=name)) for name in labels]
    base = without_assisted_labels(task)

    def filtered(threshold: float) -> Task:
        held = {split: task.settings.least("min_agreement", split) for split in SPLITS}
        return overridden(base, min_agreement=held | {"train": threshold})

    if thresholds:
        found.append(Choice("any agreement", filtered(0)))
    for threshold in sorted(set(thresholds) - {0}):
        found.append(Choice(f"agreement {threshold:g}", filtered(threshold)))
        found.append(Choice(f"random, as many as {threshold:g}", filtered(0), len(found) - 1))
    for scheme in schemes:
        seeded = re.fullmatch(r"(.+)-seed(\d{1,9})", scheme)
        rule, seed = (seeded[1], int(seeded[2])) if seeded else (scheme, 0)
        found.append(Choice(f"split {scheme}", overridden(base, split=rule, split_seed=seed)))
    return found


def run(
    workspace: Workspace, task: Task, tried: list[Choice], seeds: int | None, device: str
) -> list[dict[str, Any]]:
    """The rows of `comparisons`. A comparison that was just made is not made again."""
    seeds = (3 if task.kind.has_classes else 1) if seeds is None else seeds
    if not 1 <= seeds * len(tried) <= MOST_FITS:
        raise InputError(f"Alternatives times seeds must come to between 1 and {MOST_FITS}.")
    labels = {choice.task.settings.labels for choice in tried}
    for name in sequence.STEPS if "assisted" in labels else sequence.STEPS[:1]:
        running.run(workspace, task, sequence.named(name), device=device)
    for strategy in labels:
        strategies.prepare(workspace, task, strategy, device)

    def inputs(session: Session, task: Task) -> Facts:
        labelled = flag.STEP.inputs if "assisted" in labels else train.label_inputs
        return labelled(session, task) | content.fingerprint(session, task)

    def settings(task: Task) -> Facts:
        asked = {"alternatives": [choice.name for choice in tried], "seeds": seeds}
        return train.training_settings(task) | flag.STEP.settings(task) | asked

    read, compute = partial(_read, tried), partial(_compute, tried, seeds)
    step = Step("compare", inputs, settings, read, compute, _write, model_files.remove_checkpoints)
    finished = running.run(workspace, task, step, device=device)
    with workspace.db.read() as session:
        return models.comparison(session, finished.id)


def _read(tried: list[Choice], session: Session, context: StepContext) -> _ToDeal | None:
    own = splitting.rule_name(context.task.settings)
    others = {choice.rule: choice.task for choice in tried if choice.rule != own}
    if not others:
        return None
    schemes = [(task, splitting.read(session, task)) for task in others.values()]
    return votes.read(session, context.task), schemes


def _compute(
    tried: list[Choice], seeds: int, context: StepContext, read: _ToDeal | None
) -> list[pa.Table]:
    dealt = _dealt(context, *read) if read else []
    materials, settings = _materials(context, tried, dealt), context.task.settings
    trials = [
        (position, Alternative(_thinned(materials, position, choice, seed), seed))
        for position, choice in enumerate(tried)
        for seed in range(settings.model_seed, settings.model_seed + seeds)
    ]
    if not any(len(material.test.item) for material in materials):
        raise InputError(
            "Nothing can be compared: no item is in test. Import more, or filter less."
        )
    try:
        results = context.task.kind.learner.try_out(
            [each for _, each in trials],
            settings,
            model_files.setup_of(context),
            context.workspace.executor,
        )
    except CannotTrain as reason:
        raise InputError(f"Nothing can be compared: {reason}.") from None
    return [
        _rows(position, tried[position].name, alternative, metrics)
        for (position, alternative), metrics in zip(trials, results, strict=True)
    ]


def _dealt(
    context: StepContext, stored: VoteRows, schemes: list[tuple[Task, StoredSplits]]
) -> list[Assignment]:
    options = method_options(context.workspace, context.task, context.device)
    crowd = TaskVotes.of(context.task, stored)
    return [splitting.assign(replace(crowd, task=task), held, options) for task, held in schemes]


def _materials(
    context: StepContext, tried: list[Choice], dealt: list[Assignment]
) -> list[Material]:
    """The views say what each choice trains on, in a transaction that is rolled back."""
    task = context.task
    curated: dict[int, Curated] = {}

    def read_choices(rule: str) -> None:
        for position, choice in enumerate(tried):
            if choice.rule == rule:
                curated[position] = Curated.read(session, task, choice.task)

    with context.workspace.db.rehearse() as session:
        stored = Stored.read(session, task)
        read_choices(splitting.rule_name(task.settings))
        for each in dealt:
            scheme, known = each.scheme, splits.schemes(session, task)
            if scheme not in known:  # each new one was dealt as if it were the only one
                scheme = replace(scheme, id=len(known) + 1)
            splits.assign(session, task, scheme, each.item_ids, each.splits)
            read_choices(scheme.rule)
    values = np.concatenate([each.value_ids() for each in (stored.curated, *curated.values())])
    crowd = TaskVotes.of(task, stored.votes, values)
    material = material_of(context, crowd, stored)
    return [recurated(material, crowd, curated[position]) for position in sorted(curated)]


def _thinned(materials: list[Material], position: int, choice: Choice, seed: int) -> Material:
    material = materials[position]
    if choice.control_of is None:
        return material
    size = len(distinct(materials[choice.control_of].train.item))
    items = distinct(material.train.item)
    draws = uniform(material.votes.item_keys[items], _CONTROL_SEED + seed)
    kept = np.isin(material.train.item, items[np.argsort(draws)[:size]])
    return replace(material, train=Split(*(rows[kept] for rows in vars(material.train).values())))


def _rows(position: int, name: str, alternative: Alternative, metrics: list[Metric]) -> pa.Table:
    """An alternative with nothing to learn from keeps one row, with no metric."""
    n_rows = max(len(metrics), 1)
    constants = {
        "position": position,
        "seed": alternative.seed,
        "n_train": len(distinct(alternative.material.train.item)),
    }
    return table(
        alternative=to_strings([name] * n_rows),
        value=np.array([each.value for each in metrics] or [np.nan], float),
        **{column: np.full(n_rows, value, np.int32) for column, value in constants.items()},
        **{
            column: to_strings([getattr(each, column) for each in metrics] or [None])
            for column in ("split", "reference", "metric")
        },
    )


def _write(session: Session, context: StepContext, trials: list[pa.Table]) -> Facts:
    models.add_trials(session, context.task, context.run.id, pa.concat_tables(trials))
    return {"message": f"Compared {', '.join(context.run.settings['alternatives'])}."}
