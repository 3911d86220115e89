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
from labelstore.kernels.edits import edit_counts
from labelstore.kernels.grouping import offsets_of, ranges, totals
from labelstore.kernels.hashing import text_keys
from labelstore.kernels.readings import shards_of, texts_of
from labelstore.kernels.rover import rover_texts
from labelstore.kinds.texts.learning import metrics
from labelstore.kinds.texts.learning.decoys import decoys_of
from labelstore.kinds.texts.learning.widths import are_lines
from labelstore.models.base import Examples, Fitted, Lesson, Model, Rows, Setup
from labelstore.models.crossfit import Folds, fit_all, folds_of
from labelstore.models.executor import Executor
from labelstore.protocols.learning import (
    ENSEMBLE,
    Alternative,
    CannotTrain,
    Material,
    Metric,
    Predicted,
    Split,
    Trained,
)
from labelstore.records import NONE, Codes, Floats, Keys, Labels, MethodOptions, Votes

if TYPE_CHECKING:
    from labelstore.settings import TaskSettings

MODEL = "crnn"
_NAMED = 20
_TRAIN_LINES_READ = 500
_WORST_LOSS = 1e4  # stands for a text that cannot fit its line at all


def train(material: Material, settings: TaskSettings, setup: Setup, executor: Executor) -> Trained:
    """`crnn` is one network's reading of each line; `ensemble` is the majority of all that may."""
    model, items, images = _recogniser(material, settings)
    from labelstore.models.recogniser import LineInputs, NoLinesError

    taught, val = _examples(material, items)
    folds = Folds.of(material.group_keys[items], taught.rows, settings.folds)
    lessons = folds.lessons(MODEL, taught, val)
    row, texts, names = _texts_to_score(material, items)
    offsets = offsets_of(row, len(items))
    inputs = LineInputs(images, pa.LargeListArray.from_arrays(to_arrow(offsets), texts))
    try:
        fitted = fit_all(model, inputs, lessons, setup, executor)
    except NoLinesError:
        raise CannotTrain("no image is wide enough to be a single line of its text") from None

    read = np.concatenate([lesson.predict for lesson in lessons])
    readings = _predicted(items[read], fitted)
    reader = np.arange(folds.count).repeat([len(lesson.predict) for lesson in lessons])
    own = np.flatnonzero(reader == folds_of(material.group_keys[items], folds.count)[read])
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
    ensemble = _ensemble(single, readings, read, material.votes.item_keys[items])
    models = {MODEL: single, ENSEMBLE: replace(ensemble, details=details)}

    notes = _narrow_lines(material, items, lessons, fitted)
    if not folds.out_of_fold.all():
        notes.append("With a single fold, no model can check the items of train.")
    found = [row for name, each in models.items() for row in metrics.of(name, each, material)]
    weights = {lesson.name: fit.weights for lesson, fit in zip(lessons, fitted, strict=True)}
    return Trained(models, ENSEMBLE, found, "cer", weights, notes)


def try_out(
    alternatives: Sequence[Alternative], settings: TaskSettings, setup: Setup, executor: Executor
) -> list[list[Metric]]:
    """The figures for `train` are of a sample of the very lines that the network learnt from."""
    model, items, images = _recogniser(alternatives[0].material, settings)
    from labelstore.models.recogniser import LineInputs

    lessons = []
    for number, (material, _) in enumerate(alternatives):
        taught, val = _examples(material, items)
        seen = np.unique(taught.rows)
        seen = seen[np.argsort(material.votes.item_keys[items[seen]])[:_TRAIN_LINES_READ]]
        held_out = np.flatnonzero(np.isin(items, np.union1d(material.val.item, material.test.item)))
        lessons.append(Lesson(f"alternative{number}", taught, val, np.union1d(seen, held_out)))

    results: list[list[Metric]] = [[] for _ in alternatives]
    for seed in sorted({each.seed for each in alternatives}):
        due = [n for n, each in enumerate(alternatives) if each.seed == seed and lessons[n].train]
        seeded = replace(setup, seed=seed)
        fitted = fit_all(model, LineInputs(images), [lessons[n] for n in due], seeded, executor)
        for n, fit in zip(due, fitted, strict=True):
            predicted = _predicted(items[lessons[n].predict], [fit])
            results[n] = list(metrics.of(MODEL, predicted, alternatives[n].material))
    return results


def _recogniser(
    material: Material, settings: TaskSettings
) -> tuple[Model[pa.Array], Codes, pa.Array]:
    """The model, the items that have an image, and those images."""
    if not material.content.has_images:
        raise CannotTrain("the recogniser needs images of the lines")
    if settings.model not in ("auto", MODEL):
        raise InputError(f"{settings.model!r} cannot read transcriptions. Use --model {MODEL}.")
    items, images = material.content.image_bytes()
    if not np.isin(material.train.item, items).any():
        raise CannotTrain("no item of train has an image")
    if settings.model == "auto" and not are_lines(material, items, images):
        raise CannotTrain(
            f"the images do not look like single lines of text (--model {MODEL} trains anyway)"
        )
    from labelstore.models.recogniser import Recogniser

    return Recogniser(settings.model_size, settings.epochs), items, images


def _examples(material: Material, items: Codes) -> tuple[Examples[pa.Array], Examples[pa.Array]]:
    def examples(split: Split) -> Examples[pa.Array]:
        rows = np.searchsorted(items, split.item)
        every = Examples(rows, texts_of(split.label, material.votes.labels.texts), split.weight)
        return every.select(np.isin(split.item, items) & (split.weight > 0))

    return examples(material.train), examples(material.val)


def _texts_to_score(material: Material, items: Codes) -> tuple[Rows, pa.Array, pa.Array]:
    """Each line's label and its decoys: their rows in order, their texts, and which they are."""
    labelled = np.flatnonzero(material.consensus[items] != NONE)
    labels = texts_of(material.consensus[items[labelled]], material.votes.labels.texts)
    spoilt, decoys = decoys_of(labels, material.votes.item_keys[items[labelled]])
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
    material: Material,
    items: Codes,
    lessons: Sequence[Lesson[pa.Array]],
    fitted: Sequence[Fitted[pa.Array]],
) -> list[str]:
    skipped = [
        lesson.train.rows[fit.details["skipped"].astype(int)]
        for lesson, fit in zip(lessons, fitted, strict=True)
    ]
    narrow = items[np.unique(np.concatenate(skipped))]
    if not len(narrow):
        return []
    names = ", ".join(material.names.take(to_arrow(narrow[:_NAMED])).to_pylist())
    more = f" and {len(narrow) - _NAMED:,} more" if len(narrow) > _NAMED else ""
    return [f"Skipped in training, as too narrow for their text: {names}{more}."]
