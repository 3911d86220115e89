"""Training under alternatives, to see which labels, filters or splits serve a model best."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from labelstore.arrays import table, to_strings
from labelstore.db import models, splits
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.errors import InputError
from labelstore.kernels.hashing import uniform
from labelstore.records import SPLITS
from labelstore.steps import content, flag, learning, running, splitting, strategies, train
from labelstore.steps.crowd import Crowd, method_options
from labelstore.steps.learning.records import Alternative, CannotTrain, Material, Metric, Split
from labelstore.steps.material import (
    Curated,
    Stored,
    material_of,
    recurated,
    without_assisted_labels,
)
from labelstore.steps.running import Facts, Job, Step
from labelstore.steps.workspace import Workspace, overridden

MOST_FITS = 500
_CLASS_LABELS = ("consensus", "nda", "votes", "assisted")
_TEXT_LABELS = ("random", "rasa", "rover", "votes", "all-votes", "everything")
_CONTROL_SEED = 2**34


@dataclass(frozen=True)
class Choice:
    name: str
    task: Task
    """Under the settings to try."""
    control_of: int | None = None
    """The choice whose size `train` is cut to, at random."""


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
    for name in running.STEPS if "assisted" in labels else running.STEPS[:1]:
        running.run(workspace, task, running.named(name), device=device)
    for strategy in labels:
        strategies.prepare(workspace, task, strategy, device)

    def inputs(session: Session, task: Task) -> Facts:
        labelled = flag.STEP.inputs if "assisted" in labels else train.label_inputs
        return labelled(session, task) | content.fingerprint(session, task)

    def settings(task: Task) -> Facts:
        asked = {"alternatives": [choice.name for choice in tried], "seeds": seeds}
        return train.training_settings(task) | flag.STEP.settings(task) | asked

    compute = partial(_compute, tried, seeds)
    step = Step("compare", inputs, settings, _read, compute, _write, train.remove_checkpoints)
    finished = running.run(workspace, task, step, device=device)
    with workspace.db.read() as session:
        return models.comparison(session, finished.id)


def _read(session: Session, job: Job) -> None:
    """Nothing yet: other split schemes are read in a rehearsal, which cannot be nested here."""


def _compute(tried: list[Choice], seeds: int, job: Job, _: None) -> list[pa.Table]:
    materials, settings = _materials(job, tried), job.task.settings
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
        results = learning.for_kind(job.task.kind).try_out(
            [each for _, each in trials], settings, train.setup_of(job), job.workspace.executor
        )
    except CannotTrain as reason:
        raise InputError(f"Nothing can be compared: {reason}.") from None
    return [
        _rows(position, tried[position].name, alternative, metrics)
        for (position, alternative), metrics in zip(trials, results, strict=True)
    ]


def _materials(job: Job, tried: list[Choice]) -> list[Material]:
    with job.workspace.db.rehearse() as session:
        stored = Stored.read(session, job.task)
        curated = list(_curated(session, job, stored, tried))
    values = np.concatenate([each.value_ids() for each in (stored.curated, *curated)])
    crowd = Crowd.of(job.task, stored.votes, values)
    material = material_of(job, crowd, stored)
    return [recurated(material, crowd, each) for each in curated]


def _curated(session: Session, job: Job, stored: Stored, tried: list[Choice]) -> Iterator[Curated]:
    """Choices of another split come last, so none sees the scheme that an earlier one set."""
    rule = splitting.rule_name(job.task.settings)
    for choice in tried:
        if (wanted := splitting.rule_name(choice.task.settings)) != rule:
            crowd, options = (
                Crowd.of(choice.task, stored.votes),
                method_options(job.workspace, job.task),
            )
            dealt = splitting.assign(crowd, splitting.read(session, choice.task), options)
            splits.assign(session, job.task, dealt.scheme, dealt.item_ids, dealt.splits)
            rule = wanted
        yield Curated.read(session, job.task, choice.task)


def _thinned(materials: list[Material], position: int, choice: Choice, seed: int) -> Material:
    material = materials[position]
    if choice.control_of is None:
        return material
    size = len(np.unique(materials[choice.control_of].train.item))
    items = np.unique(material.train.item)
    draws = uniform(material.votes.item_keys[items], _CONTROL_SEED + seed)
    kept = np.isin(material.train.item, items[np.argsort(draws)[:size]])
    return replace(material, train=Split(*(rows[kept] for rows in vars(material.train).values())))


def _rows(position: int, name: str, alternative: Alternative, metrics: list[Metric]) -> pa.Table:
    """An alternative with nothing to learn from keeps one row, with no metric."""
    n_rows = max(len(metrics), 1)
    constants = {
        "position": position,
        "seed": alternative.seed,
        "n_train": len(np.unique(alternative.material.train.item)),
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


def _write(session: Session, job: Job, trials: list[pa.Table]) -> Facts:
    models.add_trials(session, job.task, job.run.id, pa.concat_tables(trials))
    return {"message": f"Compared {', '.join(job.run.settings['alternatives'])}."}
