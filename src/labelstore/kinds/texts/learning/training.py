"""Training the recogniser, and reading each line with networks that never saw it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from labelstore.arrays import table, to_arrow, to_strings
from labelstore.errors import InputError
from labelstore.kernels.coding import Coded, sorted_rows, tidy_codes
from labelstore.kernels.grouping import offsets_of, ranges, totals
from labelstore.kernels.hashing import text_keys
from labelstore.kinds.texts.edits import edit_counts
from labelstore.kinds.texts.learning import metrics
from labelstore.kinds.texts.learning.decoys import decoys_of
from labelstore.kinds.texts.learning.widths import are_lines
from labelstore.kinds.texts.readings import shards_of, texts_of
from labelstore.kinds.texts.rover import rover_texts
from labelstore.models.base import Examples, FitSpec, Fitted, Model, Rows, Setup
from labelstore.models.crossfit import Folds, fit_all, folds_of
from labelstore.models.executor import Executor
from labelstore.protocols.learning import (
    ENSEMBLE,
    CannotTrain,
    Metric,
    ModelTrial,
    Predicted,
    Split,
    TaskData,
    Trained,
)
from labelstore.records import NONE, Codes, Floats, Keys, Labels, MethodOptions, Votes

if TYPE_CHECKING:
    from labelstore.settings import TaskSettings

MODEL = "crnn"
_NAMED = 20
_TRAIN_LINES_READ = 500
_WORST_LOSS = 1e4  # stands for a text that cannot fit its line at all


def train(data: TaskData, settings: TaskSettings, setup: Setup, executor: Executor) -> Trained:
    """`crnn` is one network's reading of a line. `ensemble` merges all its out-of-fold readings."""
    model, items, images = _recogniser(data, settings)
    from labelstore.models.recogniser import LineInputs, NoLinesError

    train_examples, val = _examples(data, items)
    folds = Folds.of(data.group_keys[items], train_examples.rows, settings.folds)
    specs = folds.specs(MODEL, train_examples, val)
    row, texts, names = _texts_to_score(data, items)
    offsets = offsets_of(row, len(items))
    inputs = LineInputs(images, pa.LargeListArray.from_arrays(to_arrow(offsets), texts))
    try:
        fitted = fit_all(model, inputs, specs, setup, executor)
    except NoLinesError:
        raise CannotTrain("no image is wide enough to be a single line of its text") from None

    read = np.concatenate([spec.predict for spec in specs])
    readings = _predicted(items[read], fitted)
    reader = np.arange(folds.count).repeat([len(spec.predict) for spec in specs])
    own = np.flatnonzero(reader == folds_of(data.group_keys[items], folds.count)[read])
    own = own[np.argsort(read[own])]
    single = Predicted(
        items,
        readings.label.take(own),
        readings.confidence[own],
        readings.entropy[own],
        folds.out_of_fold,
    )

    n_scored = np.diff(offsets)[read]
    loss = _detail(fitted, "candidate_loss") - _detail(fitted, "loss").repeat(n_scored)
    scored = ranges(offsets[read], n_scored)
    excess = _means(scored, len(row), np.clip(loss, 0, _WORST_LOSS))
    details = table(item=items[row], name=names, text=texts, value=excess)
    ensemble = _ensemble(single, readings, read, data.votes.item_keys[items])
    models = {MODEL: single, ENSEMBLE: replace(ensemble, details=details)}

    notes = _narrow_lines(data, items, specs, fitted)
    if not folds.out_of_fold.all():
        notes.append("With a single fold, no model can check the items of train.")
    found = [row for name, each in models.items() for row in metrics.of(name, each, data)]
    weights = {spec.name: fit.weights for spec, fit in zip(specs, fitted, strict=True)}
    return Trained(models, ENSEMBLE, found, "cer", weights, notes)


def compare(
    trials: Sequence[ModelTrial], settings: TaskSettings, setup: Setup, executor: Executor
) -> list[list[Metric]]:
    """The figures for `train` are of a sample of the very lines that the network learnt from."""
    model, items, images = _recogniser(trials[0].data, settings)
    from labelstore.models.recogniser import LineInputs

    specs = []
    for number, (data, _) in enumerate(trials):
        train_examples, val = _examples(data, items)
        seen = np.unique(train_examples.rows)
        seen = seen[np.argsort(data.votes.item_keys[items[seen]])[:_TRAIN_LINES_READ]]
        scored = np.flatnonzero(np.isin(items, np.union1d(data.val.item, data.test.item)))
        specs.append(FitSpec(f"alternative{number}", train_examples, val, np.union1d(seen, scored)))

    results: list[list[Metric]] = [[] for _ in trials]
    for seed in sorted({each.seed for each in trials}):
        due = [n for n, each in enumerate(trials) if each.seed == seed and specs[n].train]
        seeded = replace(setup, seed=seed)
        fitted = fit_all(model, LineInputs(images), [specs[n] for n in due], seeded, executor)
        for n, fit in zip(due, fitted, strict=True):
            predicted = _predicted(items[specs[n].predict], [fit])
            results[n] = list(metrics.of(MODEL, predicted, trials[n].data))
    return results


def _recogniser(data: TaskData, settings: TaskSettings) -> tuple[Model[pa.Array], Codes, pa.Array]:
    """The model, the items that have an image, and those images."""
    if not data.content.has_images:
        raise CannotTrain("the recogniser needs images of the lines")
    if settings.model not in ("auto", MODEL):
        raise InputError(f"{settings.model!r} cannot read transcriptions. Use --model {MODEL}.")
    items, images = data.content.image_bytes()
    if not np.isin(data.train.item, items).any():
        raise CannotTrain("no item of train has an image")
    if settings.model == "auto" and not are_lines(data, items, images):
        raise CannotTrain(
            f"the images do not look like single lines of text (--model {MODEL} trains anyway)"
        )
    from labelstore.models.recogniser import Recogniser

    return Recogniser(settings.model_size, settings.epochs), items, images


def _examples(data: TaskData, items: Codes) -> tuple[Examples[pa.Array], Examples[pa.Array]]:
    def examples(split: Split) -> Examples[pa.Array]:
        rows = np.searchsorted(items, split.item)
        every = Examples(rows, texts_of(split.label, data.votes.labels.texts), split.weight)
        return every.select(np.isin(split.item, items) & (split.weight > 0))

    return examples(data.train), examples(data.val)


def _texts_to_score(data: TaskData, items: Codes) -> tuple[Rows, pa.Array, pa.Array]:
    """Each line's label and its decoys: their rows in order, their texts, and which they are."""
    labelled = np.flatnonzero(data.consensus[items] != NONE)
    labels = texts_of(data.consensus[items[labelled]], data.votes.labels.texts)
    spoilt, decoys = decoys_of(labels, data.votes.item_keys[items[labelled]])
    row = np.concatenate([labelled, labelled[spoilt]])
    order = np.argsort(row, kind="stable")
    names = to_strings(["label", "decoy"]).take(to_arrow((order >= len(labels)).view(np.uint8)))
    return row[order], pa.concat_arrays([labels, decoys]).take(to_arrow(order)), names


def _predicted(items: Codes, fitted: Sequence[Fitted[pa.Array]]) -> Predicted:
    """A line on which nothing was read has no label."""
    label = tidy_codes(pa.concat_arrays([fit.predicted for fit in fitted]))
    confidence, entropy = _detail(fitted, "confidence"), _detail(fitted, "entropy")
    return Predicted(items, label, confidence, entropy, np.ones(len(items), bool))


def _ensemble(single: Predicted, readings: Predicted, row: Rows, item_keys: Keys) -> Predicted:
    """Its confidence is the networks' mean, where those that read something else count as 0."""
    n_rows = len(single.item)
    each = texts_of(readings.label.codes, readings.label.texts)
    coded = Coded.of(each)
    item, label = sorted_rows(row.astype(np.int32), coded.codes)
    labels = Labels(coded.texts, text_keys(coded.texts), n_classes=0)
    votes = Votes(item, np.full_like(item, NONE), label, item_keys, 0, labels)
    shards = shards_of(votes, MethodOptions())
    merged = pa.concat_arrays([rover_texts("character", shard).texts for shard in shards])
    edits, _ = edit_counts(each, merged.take(to_arrow(row)), "character")
    return replace(
        single,
        label=tidy_codes(merged),
        confidence=_means(row, n_rows, readings.confidence * (edits == 0)),
        entropy=_means(row, n_rows, readings.entropy),
    )


def _detail(fitted: Sequence[Fitted[pa.Array]], name: str) -> Floats:
    return np.concatenate([fit.details[name] for fit in fitted])


def _means(group: Rows, size: int, values: Floats) -> Floats:
    return totals(group, size, values) / totals(group, size)


def _narrow_lines(
    data: TaskData,
    items: Codes,
    specs: Sequence[FitSpec[pa.Array]],
    fitted: Sequence[Fitted[pa.Array]],
) -> list[str]:
    skipped = [
        spec.train.rows[fit.details["skipped"].astype(int)]
        for spec, fit in zip(specs, fitted, strict=True)
    ]
    narrow = items[np.unique(np.concatenate(skipped))]
    if not len(narrow):
        return []
    names = ", ".join(data.names.take(to_arrow(narrow[:_NAMED])).to_pylist())
    more = f" and {len(narrow) - _NAMED:,} more" if len(narrow) > _NAMED else ""
    return [f"Skipped in training, as too narrow for their text: {names}{more}."]
