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
from labelstore.kinds.classes.learning.classifier import Classifier, examples_of, sampled
from labelstore.kinds.classes.learning.encoding import LabelEncoding, VoteModel
from labelstore.models import duplicates, registry
from labelstore.models.answers import as_questions, entropy
from labelstore.models.base import Examples, FitSpec, Fitted, Model, Setup, Weights
from labelstore.models.crossfit import Folds, fit_all
from labelstore.models.executor import Executor
from labelstore.protocols.learning import (
    ENSEMBLE,
    CannotTrain,
    Metric,
    ModelTrial,
    Predicted,
    TaskData,
    Trained,
)
from labelstore.records import NONE, Codes, Floats, Mask

if TYPE_CHECKING:
    from labelstore.settings import TaskSettings

MOST_CELLS = 500_000_000
"""Items times classes: a model's probabilities take 4 bytes for each."""
_KEPT_BY_A_SEED = 0.9


def train(data: TaskData, settings: TaskSettings, setup: Setup, executor: Executor) -> Trained:
    encoding = LabelEncoding(data)
    setup = replace(setup, multilabel=encoding.multilabel)
    if data.votes.n_items * encoding.n_classes > MOST_CELLS:
        raise InputError(
            f"Training takes at most {MOST_CELLS:,} items times classes, and this task has "
            f"{data.votes.n_items:,} items and {encoding.n_classes:,} classes. "
            "Divide it into tasks, or export it and train elsewhere."
        )
    models = {
        name: _predicted(encoding, items, probabilities, np.ones(len(items), bool))
        for name, (items, probabilities) in data.content.outside().items()
    }
    weights: dict[str, Weights] = {}
    near_duplicates, notes = None, []
    if data.content.form is not None:
        classifier = Classifier.of(data, settings)
        try:
            own, weights = _cross_fitted(classifier, encoding, settings, setup, executor)
            models = own | models
        except CannotTrain as reason:
            if not models:
                raise
            notes.append(f"Only attached predictions are used: {reason}.")
        rows, others, distance = duplicates.across(classifier.content, data.split[classifier.items])
        near_duplicates = classifier.items[rows], classifier.items[others], distance
    method, models[ENSEMBLE] = _ensemble(list(models.values()), encoding, settings, setup)
    notes.append(f"The ensemble is the {method} of {', '.join(list(models)[:-1])}.")
    if not models[ENSEMBLE].out_of_fold.all():
        notes.append("With a single fold, no model can check the items of train.")
    found = [row for name, each in models.items() for row in metrics.of(name, each, encoding)]
    headline = "f1" if encoding.multilabel else "accuracy"
    return Trained(models, ENSEMBLE, found, headline, weights, notes, near_duplicates)


def _cross_fitted(
    classifier: Classifier,
    encoding: LabelEncoding,
    settings: TaskSettings,
    setup: Setup,
    executor: Executor,
) -> tuple[dict[str, Predicted], dict[str, Weights]]:
    data, items = encoding.data, classifier.items
    train, val = classifier.examples(encoding)
    folds = _folds(data, items, train, settings)

    def with_nda(examples: Examples[Floats]) -> Examples[Floats]:
        of = items[examples.rows]
        by_votes = (data.known[of] == NONE) & (np.diff(data.votes.offsets)[of] > 0)
        targets = np.where(by_votes[:, None], encoding.nda(of), examples.targets)
        return replace(examples, targets=targets)

    variants = {
        "cxe": (classifier.model, train, val),
        "kld": (classifier.model, with_nda(train), with_nda(val)),
    }
    if classifier.model.cheap:
        from labelstore.models.relabel import AssistedHeads

        evidence = VoteModel(encoding).evidence(items)
        variants["assisted"] = AssistedHeads(evidence), train, val

    inputs, weights = classifier.inputs(train.rows, val.rows, setup.seed)
    models = {}
    for name, (model, train_examples, val_examples) in variants.items():
        specs = folds.specs(name, train_examples, val_examples)
        fitted = _fitted(model, inputs, specs, settings, setup, executor)
        probabilities = folds.merged([each.predicted for each in fitted])
        models[name] = _predicted(encoding, items, probabilities, folds.out_of_fold)
        weights |= {one.name: fit.weights for one, fit in zip(specs, fitted, strict=True)}
    return models, weights


def _folds(
    data: TaskData, items: Codes, train_examples: Examples[Floats], settings: TaskSettings
) -> Folds:
    in_train = rows_of(data.train.item, items)
    keys = data.group_keys[items]
    return Folds.of(keys, train_examples.rows, settings.folds, also=in_train[in_train != NONE])


def _fitted(
    model: Model[Floats],
    inputs: Any,
    specs: Sequence[FitSpec[Floats]],
    settings: TaskSettings,
    setup: Setup,
    executor: Executor,
) -> list[Fitted[Floats]]:
    try:
        fitted = fit_all(model, inputs, specs, setup, executor)
    except (ValueError, TypeError, RuntimeError) as error:
        if settings.model in registry.BUILT_IN:
            raise
        raise InputError(f"Your model {settings.model} failed: {error}") from error
    if not all(np.isfinite(each.predicted).all() for each in fitted):
        raise InputError(f"The model {settings.model} gave outputs that are not numbers.")
    return fitted


def _ensemble(
    members: Sequence[Predicted], encoding: LabelEncoding, settings: TaskSettings, setup: Setup
) -> tuple[str, Predicted]:
    from labelstore.models.ensembles import combine

    data = encoding.data
    items, outputs = aligned(members)
    out_of_fold = ~np.isin(items, np.concatenate([m.item[~m.out_of_fold] for m in members]))
    train, val = (examples_of(split, items, encoding) for split in (data.train, data.val))
    train = sampled(train, data.votes.item_keys[items], settings.head_items)
    folds = _folds(data, items, train, settings)
    method, probabilities = combine(settings.ensemble, outputs, folds, train, val, setup)
    described = method if method == "mean" else f"{method} stack"
    return described, _predicted(encoding, items, probabilities, out_of_fold)


def aligned(models: Sequence[Predicted]) -> tuple[Codes, list[Floats]]:
    """The items that any model scored, and each model's probabilities for all of them.

    Where a model has not scored an item, it gets the mean of the others.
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
    encoding: LabelEncoding, items: Codes, probabilities: Floats, out_of_fold: Mask
) -> Predicted:
    asked = as_questions(probabilities, encoding.multilabel)
    answers = encoding.likeliest(asked, items)
    label, confidence = encoding.labels_of(answers), encoding.chance(asked, answers)
    return Predicted(items, label, confidence, entropy(asked), out_of_fold, probabilities)


def val_errors(data: TaskData, predicted: Predicted) -> Floats:
    rows = rows_of(data.val.item, predicted.item)
    labels = data.votes.labels.texts
    given = Coded.of(pa.concat_arrays([labels, predicted.label.texts])).codes[len(labels) :]
    wrong = given[predicted.label.codes[rows]] != data.val.label
    return np.where(rows == NONE, np.nan, wrong)


def compare(
    trials: Sequence[ModelTrial], settings: TaskSettings, setup: Setup, executor: Executor
) -> list[list[Metric]]:
    """Each seed picks nine tenths of `train` to learn from, as heads have no other randomness."""
    first = trials[0].data
    if first.content.form is None:
        raise CannotTrain("no content is attached")
    classifier = Classifier.of(first, settings)
    items, keys = classifier.items, first.votes.item_keys[classifier.items]
    setup = replace(setup, multilabel=LabelEncoding(first).multilabel)
    specs = {}
    for number, (data, seed) in enumerate(trials):
        try:
            train, val = classifier.examples(LabelEncoding(data))
        except CannotTrain:
            continue
        train = train.select(uniform(keys[train.rows], seed + 2**32) < _KEPT_BY_A_SEED)
        scored = rows_of(distinct(data.val.item, data.test.item), items)
        if len(train):
            specs[number] = FitSpec(f"alternative{number}", train, val, scored[scored != NONE])
    if not specs:
        raise CannotTrain("no alternative leaves items of two classes with content in train")

    due = list(specs.values())
    train_rows, val_rows = [each.train.rows for each in due], [each.val.rows for each in due]
    inputs, _ = classifier.inputs(distinct(*train_rows), distinct(*val_rows), setup.seed)
    results: list[list[Metric]] = [[] for _ in trials]
    for number, fit in zip(
        specs, _fitted(classifier.model, inputs, due, settings, setup, executor), strict=True
    ):
        encoding, held = LabelEncoding(trials[number].data), items[specs[number].predict]
        predicted = _predicted(encoding, held, fit.predicted, np.ones(len(held), bool))
        results[number] = list(metrics.totals(settings.model, predicted, encoding))
    return results
