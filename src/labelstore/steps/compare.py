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
from labelstore.engine.running import Facts, Step, StepContext
from labelstore.engine.task_votes import TaskVotes, method_options
from labelstore.engine.workspace import Workspace, overridden
from labelstore.errors import InputError
from labelstore.kernels.grouping import distinct
from labelstore.kernels.hashing import uniform
from labelstore.protocols.learning import CannotTrain, Metric, ModelTrial, Split, TaskData
from labelstore.records import SPLITS
from labelstore.steps import flag, sequence, train
from labelstore.steps.aggregate import splitting, strategies
from labelstore.steps.aggregate.splitting import Assignment, StoredSplits
from labelstore.steps.train.task_data import (
    SplitViews,
    TaskRows,
    task_data,
    with_views,
    without_assisted_labels,
)

MOST_FITS = 500
_CONTROL_SEED = 2**34

_OtherSplits = tuple[VoteRows, list[tuple[Task, StoredSplits]]]
"""The votes and stored splits needed to apply each split rule other than the task's."""


@dataclass(frozen=True)
class Alternative:
    name: str
    task: Task
    """The task with the settings to try."""
    control_of: int | None = None
    """For a control: the position of the alternative whose size of `train` it matches."""

    @property
    def rule(self) -> str:
        return splitting.rule_name(self.task.settings)


def choices(
    task: Task, labels: Sequence[str], thresholds: Sequence[float], schemes: Sequence[str]
) -> list[Alternative]:
    """Each alternative changes one setting. With none given, the kind's usual label strategies."""
    if not all(0 <= threshold <= 1 for threshold in thresholds):
        raise InputError("Thresholds of agreement are numbers from 0 to 1, such as 0.6 and 0.8.")
    if not (labels or thresholds or schemes):
        labels = task.kind.learner.comparison_defaults.labels
    found = [Alternative(f"labels {name}", overridden(task, labels=name)) for name in labels]
    base = without_assisted_labels(task)

    def filtered(threshold: float) -> Task:
        held = {split: task.settings.least("min_agreement", split) for split in SPLITS}
        return overridden(base, min_agreement=held | {"train": threshold})

    if thresholds:
        found.append(Alternative("any agreement", filtered(0)))
    for threshold in sorted(set(thresholds) - {0}):
        found.append(Alternative(f"agreement {threshold:g}", filtered(threshold)))
        found.append(Alternative(f"random, as many as {threshold:g}", filtered(0), len(found) - 1))
    for scheme in schemes:
        seeded = re.fullmatch(r"(.+)-seed(\d{1,9})", scheme)
        rule, seed = (seeded[1], int(seeded[2])) if seeded else (scheme, 0)
        found.append(Alternative(f"split {scheme}", overridden(base, split=rule, split_seed=seed)))
    return found


def run(
    workspace: Workspace, task: Task, tried: list[Alternative], seeds: int | None, device: str
) -> list[dict[str, Any]]:
    """The rows of `comparisons`. A comparison that was just made is not made again."""
    seeds = task.kind.learner.comparison_defaults.seeds if seeds is None else seeds
    if not 1 <= seeds * len(tried) <= MOST_FITS:
        raise InputError(f"Alternatives times seeds must come to between 1 and {MOST_FITS}.")
    labels = {alternative.task.settings.labels for alternative in tried}
    for name in sequence.STEPS if "assisted" in labels else sequence.STEPS[:1]:
        running.run(workspace, task, sequence.named(name), device=device)
    for strategy in labels:
        strategies.prepare(workspace, task, strategy, device)

    def inputs(session: Session, task: Task) -> Facts:
        labelled = flag.STEP.inputs if "assisted" in labels else train.label_inputs
        return labelled(session, task) | content.fingerprint(session, task)

    def settings(task: Task) -> Facts:
        asked = {"alternatives": [alternative.name for alternative in tried], "seeds": seeds}
        return train.training_settings(task) | flag.STEP.settings(task) | asked

    read, compute = partial(_read, tried), partial(_compute, tried, seeds)
    step = Step("compare", inputs, settings, read, compute, _write, model_files.remove_checkpoints)
    finished = running.run(workspace, task, step, device=device)
    with workspace.db.read() as session:
        return models.comparison(session, finished.id)


def _read(tried: list[Alternative], session: Session, context: StepContext) -> _OtherSplits | None:
    own = splitting.rule_name(context.task.settings)
    others = {
        alternative.rule: alternative.task for alternative in tried if alternative.rule != own
    }
    if not others:
        return None
    schemes = [(task, splitting.read(session, task)) for task in others.values()]
    return votes.read(session, context.task), schemes


def _compute(
    tried: list[Alternative], seeds: int, context: StepContext, read: _OtherSplits | None
) -> list[pa.Table]:
    assignments = _assignments(context, *read) if read else []
    datasets, settings = _datasets(context, tried, assignments), context.task.settings
    trials = [
        (position, ModelTrial(_subsampled(datasets, position, alternative, seed), seed))
        for position, alternative in enumerate(tried)
        for seed in range(settings.model_seed, settings.model_seed + seeds)
    ]
    if not any(len(data.test.item) for data in datasets):
        raise InputError(
            "Nothing can be compared: no item is in test. Import more, or filter less."
        )
    try:
        results = context.task.kind.learner.compare(
            [each for _, each in trials],
            settings,
            model_files.setup_of(context),
            context.workspace.executor,
        )
    except CannotTrain as reason:
        raise InputError(f"Nothing can be compared: {reason}.") from None
    return [
        _rows(position, tried[position].name, trial, metrics)
        for (position, trial), metrics in zip(trials, results, strict=True)
    ]


def _assignments(
    context: StepContext, stored: VoteRows, schemes: list[tuple[Task, StoredSplits]]
) -> list[Assignment]:
    options = method_options(context.workspace, context.task, context.device)
    crowd = TaskVotes.of(context.task, stored)
    return [splitting.assign(replace(crowd, task=task), held, options) for task, held in schemes]


def _datasets(
    context: StepContext, tried: list[Alternative], assignments: list[Assignment]
) -> list[TaskData]:
    """Read what each alternative trains on. New splits are written, read and rolled back."""
    task = context.task
    views: dict[int, SplitViews] = {}

    def read_views(rule: str) -> None:
        for position, alternative in enumerate(tried):
            if alternative.rule == rule:
                views[position] = SplitViews.read(session, task, alternative.task)

    with context.workspace.db.rehearse() as session:
        stored = TaskRows.read(session, task)
        read_views(splitting.rule_name(task.settings))
        for each in assignments:
            scheme, known = each.scheme, splits.schemes(session, task)
            if scheme not in known:  # all new schemes were given the same next id
                scheme = replace(scheme, id=len(known) + 1)
            splits.assign(session, task, scheme, each.item_ids, each.splits)
            read_views(scheme.rule)
    values = np.concatenate([each.value_ids() for each in (stored.views, *views.values())])
    crowd = TaskVotes.of(task, stored.votes, values)
    data = task_data(context, crowd, stored)
    return [with_views(data, crowd, views[position]) for position in sorted(views)]


def _subsampled(
    datasets: list[TaskData], position: int, alternative: Alternative, seed: int
) -> TaskData:
    data = datasets[position]
    if alternative.control_of is None:
        return data
    size = len(distinct(datasets[alternative.control_of].train.item))
    train, items = data.train, distinct(data.train.item)
    draws = uniform(data.votes.item_keys[items], _CONTROL_SEED + seed)
    kept = np.isin(train.item, items[np.argsort(draws)[:size]])
    return replace(data, train=Split(train.item[kept], train.label[kept], train.weight[kept]))


def _rows(position: int, name: str, trial: ModelTrial, metrics: list[Metric]) -> pa.Table:
    """An alternative with nothing to learn from keeps one row, with no metric."""
    n_rows = max(len(metrics), 1)
    constants = {
        "position": position,
        "seed": trial.seed,
        "n_train": len(distinct(trial.data.train.item)),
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
