"""Character and word error rates of readings: edits over the references' total length."""

from collections.abc import Iterator

import numpy as np

from labelstore.kinds.texts.edits import edit_counts
from labelstore.kinds.texts.readings import texts_of
from labelstore.kinds.texts.tokens import Folding, Unit
from labelstore.protocols.learning import Metric, Predicted, TaskData
from labelstore.records import NONE, Codes, Floats, Offsets

_RATES: dict[str, Unit] = {"cer": "character", "wer": "word"}


def of(model: str, predicted: Predicted, data: TaskData) -> Iterator[Metric]:
    """For each split, over the lines that the model read without having learnt from them."""
    label = np.where(data.known == NONE, data.consensus, data.known)
    for name, split in data.splits.items():
        items = np.intersect1d(split.item, predicted.item[predicted.out_of_fold])
        for reference, labels in {"consensus": label, "gold": data.gold}.items():
            scored = items[labels[items] != NONE]
            for metric, unit in _RATES.items() if len(scored) else ():
                edits, length = _edits(data, predicted, scored, labels[scored], unit)
                yield Metric(model, name, reference, NONE, metric, edits.sum() / length.sum())


def val_errors(data: TaskData, predicted: Predicted) -> Floats:
    """The errors are scaled so that their mean is the CER."""
    val = data.val
    errors, is_read = np.full(len(val.item), np.nan), np.isin(val.item, predicted.item)
    if is_read.any():
        edits, length = _edits(data, predicted, val.item[is_read], val.label[is_read], "character")
        errors[is_read] = edits / length.mean()
    return errors


def _edits(
    data: TaskData, predicted: Predicted, items: Codes, labels: Codes, unit: Unit
) -> tuple[Offsets, Offsets]:
    readings = texts_of(
        predicted.label.codes[np.searchsorted(predicted.item, items)], predicted.label.texts
    )
    references = texts_of(labels, data.votes.labels.texts)
    return edit_counts(readings, references, unit, Folding.of(data.options))
