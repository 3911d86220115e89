"""Character and word error rates of readings: edits over the references' total length."""

from collections.abc import Iterator

import numpy as np

from labelstore.kernels.edits import edit_counts
from labelstore.kernels.readings import texts_of
from labelstore.kernels.tokens import Folding, Unit
from labelstore.protocols.learning import Material, Metric, Predicted
from labelstore.records import NONE, SPLITS, Codes, Floats, Offsets

_RATES: dict[str, Unit] = {"cer": "character", "wer": "word"}


def of(model: str, predicted: Predicted, material: Material) -> Iterator[Metric]:
    """For each split, over the lines that the model read without having learnt from them."""
    label = np.where(material.known == NONE, material.consensus, material.known)
    for split in SPLITS:
        items = np.intersect1d(getattr(material, split).item, predicted.item[predicted.out_of_fold])
        for reference, labels in {"consensus": label, "gold": material.gold}.items():
            scored = items[labels[items] != NONE]
            for metric, unit in _RATES.items() if len(scored) else ():
                edits, length = _edits(material, predicted, scored, labels[scored], unit)
                yield Metric(model, split, reference, NONE, metric, edits.sum() / length.sum())


def val_errors(material: Material, predicted: Predicted) -> Floats:
    """Scaled so that their mean is the CER."""
    val = material.val
    errors, is_read = np.full(len(val.item), np.nan), np.isin(val.item, predicted.item)
    if is_read.any():
        edits, length = _edits(
            material, predicted, val.item[is_read], val.label[is_read], "character"
        )
        errors[is_read] = edits / length.mean()
    return errors


def _edits(
    material: Material, predicted: Predicted, items: Codes, labels: Codes, unit: Unit
) -> tuple[Offsets, Offsets]:
    readings = texts_of(
        predicted.label.codes[np.searchsorted(predicted.item, items)], predicted.label.texts
    )
    references = texts_of(labels, material.votes.labels.texts)
    return edit_counts(readings, references, unit, Folding.of(material.options))
