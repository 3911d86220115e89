"""Training the models of a task with classes, and their ensemble."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from labelstore.errors import InputError
from labelstore.kernels.coding import Coded
from labelstore.kernels.grouping import distinct, rows_of
from labelstore.kernels.hashing import uniform
from labelstore.kinds.classes.learning import metrics
from labelstore.kinds.classes.learning.learner import Learner, examples_of, sampled
from labelstore.kinds.classes.learning.questions import Questions, Voters
from labelstore.models import duplicates
from labelstore.models.answers import as_questions, entropy
from labelstore.models.base import Examples, Fitted, Lesson, Model, Setup, Weights
from labelstore.models.crossfit import Folds, fit_all
from labelstore.models.executor import Executor
from labelstore.protocols.learning import (
    ENSEMBLE,
    Alternative,
    CannotTrain,
    Material,
    Metric,
    Predicted,
    Trained,
)
from labelstore.records import NONE, Codes, Floats, Mask

if TYPE_CHECKING:
    from labelstore.settings import TaskSettings

MOST_CELLS = 500_000_000
"""Items times classes: a model's probabilities take 4 bytes for each."""
_KEPT_BY_A_SEED = 0.9


def train(material: Material, settings: TaskSettings, setup: Setup, executor: Executor) -> Trained:
    questions = Questions(material)
    setup = replace(setup, multilabel=questions.multilabel)
    if material.votes.n_items * questions.n_classes > MOST_CELLS:
        raise InputError(
            f"Training takes at most {MOST_CELLS:,} items times classes, and this task has "
            f"{material.votes.n_items:,} items and {questions.n_classes:,} classes. "
            "Divide it into tasks, or export it and train elsewhere."
        )
    models = {
        name: _predicted(questions, items, probabilities, np.ones(len(items), bool))
        for name, (items, probabilities) in material.content.outside().items()
    }
    weights: dict[str, Weights] = {}
    twins, notes = None, []
    if material.content.form is not None:
        learner = Learner.of(material, settings)
        try:
            own, weights = _cross_fitted(learner, questions, settings, setup, executor)
            models = own | models
        except CannotTrain as reason:
            if not models:
                raise
            notes.append(f"Only attached predictions are used: {reason}.")
        rows, others, distance = duplicates.across(learner.content, material.split[learner.items])
        twins = learner.items[rows], learner.items[others], distance
    method, models[ENSEMBLE] = _ensemble(list(models.values()), questions, settings, setup)
    notes.append(f"The ensemble is the {method} of {', '.join(list(models)[:-1])}.")
    if not models[ENSEMBLE].out_of_fold.all():
        notes.append("With a single fold, no model can check the items of train.")
    found = [row for name, each in models.items() for row in metrics.of(name, each, questions)]
    headline = "f1" if questions.multilabel else "accuracy"
    return Trained(models, ENSEMBLE, found, headline, weights, notes, twins)


def _cross_fitted(
    learner: Learner, questions: Questions, settings: TaskSettings, setup: Setup, executor: Executor
) -> tuple[dict[str, Predicted], dict[str, Weights]]:
    material, items = questions.material, learner.items
    train, val = learner.examples(questions)
    folds = _folds(material, items, train, settings)

    def with_nda(examples: Examples[Floats]) -> Examples[Floats]:
        of = items[examples.rows]
        by_votes = (material.known[of] == NONE) & (np.diff(material.votes.offsets)[of] > 0)
        targets = np.where(by_votes[:, None], questions.nda(of), examples.targets)
        return replace(examples, targets=targets)

    courses = {
        "cxe": (learner.model, train, val),
        "kld": (learner.model, with_nda(train), with_nda(val)),
    }
    if learner.model.cheap:
        from labelstore.models.relabel import AssistedHeads

        evidence = Voters(questions).evidence(items)
        courses["assisted"] = AssistedHeads(evidence), train, val

    inputs, weights = learner.inputs(train.rows, val.rows, setup.seed)
    models = {}
    for name, (model, taught, checked) in courses.items():
        lessons = folds.lessons(name, taught, checked)
        fitted = _fitted(model, inputs, lessons, settings, setup, executor)
        probabilities = folds.merged([each.predicted for each in fitted])
        models[name] = _predicted(questions, items, probabilities, folds.out_of_fold)
        weights |= {one.name: fit.weights for one, fit in zip(lessons, fitted, strict=True)}
    return models, weights


def _folds(
    material: Material, items: Codes, taught: Examples[Floats], settings: TaskSettings
) -> Folds:
    in_train = rows_of(material.train.item, items)
    keys = material.group_keys[items]
    return Folds.of(keys, taught.rows, settings.folds, also=in_train[in_train != NONE])


def _fitted(
    model: Model[Floats],
    inputs: Any,
    lessons: Sequence[Lesson[Floats]],
    settings: TaskSettings,
    setup: Setup,
    executor: Executor,
) -> list[Fitted[Floats]]:
    try:
        fitted = fit_all(model, inputs, lessons, setup, executor)
    except (ValueError, TypeError, RuntimeError) as error:
        if ":" not in settings.model:
            raise
        raise InputError(f"Your model {settings.model} failed: {error}") from error
    if not all(np.isfinite(each.predicted).all() for each in fitted):
        raise InputError(f"The model {settings.model} gave outputs that are not numbers.")
    return fitted


def _ensemble(
    members: Sequence[Predicted], questions: Questions, settings: TaskSettings, setup: Setup
) -> tuple[str, Predicted]:
    from labelstore.models.ensembles import combine

    material = questions.material
    items, outputs = aligned(members)
    out_of_fold = ~np.isin(items, np.concatenate([m.item[~m.out_of_fold] for m in members]))
    train, val = (examples_of(split, items, questions) for split in (material.train, material.val))
    train = sampled(train, material.votes.item_keys[items], settings.head_items)
    folds = _folds(material, items, train, settings)
    method, probabilities = combine(settings.ensemble, outputs, folds, train, val, setup)
    described = method if method == "mean" else f"{method} stack"
    return described, _predicted(questions, items, probabilities, out_of_fold)


def aligned(models: Sequence[Predicted]) -> tuple[Codes, list[Floats]]:
    """The items that any model scored, and each model's probabilities for all of them.

    Where one lacks an item, the mean of the others stands in.
    """
    items = distinct(*(each.item for each in models)).astype(np.int32)
    outputs = [each.probabilities for each in models if each.probabilities is not None]
    if all(len(each.item) == len(items) for each in models):
        return items, outputs
    rows = [rows_of(each.item, items) for each in models]
    mean = np.zeros((len(items), outputs[0].shape[1]), np.float32)
    for scored, probabilities in zip(rows, outputs, strict=True):
        mean[scored] += probabilities
    mean /= np.bincount(np.concatenate(rows))[:, None]
    filled: list[Floats] = [mean.copy() for _ in models]
    for whole, scored, probabilities in zip(filled, rows, outputs, strict=True):
        whole[scored] = probabilities
    return items, filled


def _predicted(
    questions: Questions, items: Codes, probabilities: Floats, out_of_fold: Mask
) -> Predicted:
    asked = as_questions(probabilities, questions.multilabel)
    answers = questions.likeliest(asked, items)
    label, confidence = questions.spelled(answers), questions.chance(asked, answers)
    return Predicted(items, label, confidence, entropy(asked), out_of_fold, probabilities)


def val_errors(material: Material, predicted: Predicted) -> Floats:
    rows = rows_of(material.val.item, predicted.item)
    labels = material.votes.labels.texts
    given = Coded.of(pa.concat_arrays([labels, predicted.label.texts])).codes[len(labels) :]
    wrong = given[predicted.label.codes[rows]] != material.val.label
    return np.where(rows == NONE, np.nan, wrong)


def try_out(
    alternatives: Sequence[Alternative], settings: TaskSettings, setup: Setup, executor: Executor
) -> list[list[Metric]]:
    """A seed picks the nine tenths of `train` to learn from, as heads have no other randomness."""
    first = alternatives[0].material
    if first.content.form is None:
        raise CannotTrain("no content is attached")
    learner = Learner.of(first, settings)
    items, keys = learner.items, first.votes.item_keys[learner.items]
    setup = replace(setup, multilabel=Questions(first).multilabel)
    lessons = {}
    for number, (material, seed) in enumerate(alternatives):
        try:
            train, val = learner.examples(Questions(material))
        except CannotTrain:
            continue
        train = train.select(uniform(keys[train.rows], seed + 2**32) < _KEPT_BY_A_SEED)
        scored = rows_of(distinct(material.val.item, material.test.item), items)
        if len(train):
            lessons[number] = Lesson(f"alternative{number}", train, val, scored[scored != NONE])
    if not lessons:
        raise CannotTrain("no alternative leaves items of two classes with content in train")

    due = list(lessons.values())
    taught, checked = ([getattr(each, part).rows for each in due] for part in ("train", "val"))
    inputs, _ = learner.inputs(distinct(*taught), distinct(*checked), setup.seed)
    results: list[list[Metric]] = [[] for _ in alternatives]
    for number, fit in zip(
        lessons, _fitted(learner.model, inputs, due, settings, setup, executor), strict=True
    ):
        questions, held = Questions(alternatives[number].material), items[lessons[number].predict]
        predicted = _predicted(questions, held, fit.predicted, np.ones(len(held), bool))
        results[number] = list(metrics.totals(settings.model, predicted, questions))
    return results
