"""What people, machine votes and the recogniser say together."""

import numpy as np
import pyarrow as pa

from labelstore.arrays import look_up
from labelstore.kernels.coding import Coded, sorted_rows
from labelstore.kernels.edits import edit_counts
from labelstore.kernels.hashing import text_keys
from labelstore.kernels.readings import codes_among, texts_of
from labelstore.kernels.tokens import Folding
from labelstore.protocols.learning import Material, Predicted
from labelstore.records import NONE, Codes, Floats, Labels, Mask, Votes

_FAR_OFF = 3  # times the recogniser's usual edits


def assisted_labels(
    material: Material, model: Predicted | None, suspicion: Floats, is_unreadable: Mask
) -> tuple[Coded, Floats]:
    """Per item: the text, and the probability that it is right.

    Machines and the recogniser vote as further annotators, but none outvotes a person one to one.
    There, the reading replaces only an unreadable label, and only if it is the better bet.
    """
    if model is None and len(material.everyone) == len(material.votes):
        return Coded(material.consensus, material.votes.labels.texts), 1 - suspicion
    voices, reading, reading_confidence = _with_readings(material, model)
    together = material.kind.aggregate(material.method, voices, material.gold, material.options)
    new_texts = [] if together.new_texts is None else [together.new_texts]
    texts = pa.concat_arrays([voices.labels.texts, *new_texts])

    n_voices, n_people = np.diff(voices.offsets), np.diff(material.votes.offsets)
    is_joined = np.diff(voices.offsets) > np.diff(material.independent.offsets)
    is_joined |= np.diff(material.everyone.offsets) > n_people
    may_change = (is_joined & (n_voices > 2) & ~together.is_tie) | (material.consensus == NONE)
    label = np.where(may_change, together.label, material.consensus)

    read = np.flatnonzero((reading != NONE) & (label != NONE))
    edits, length = np.zeros((2, len(label)))
    edits[read], length[read] = edit_counts(
        texts_of(label[read], texts),
        texts_of(reading[read], texts),
        "character",
        Folding.of(material.options),
    )
    usual = edits[~is_unreadable].sum() / max(length[~is_unreadable].sum(), 1)
    is_better = (edits > _FAR_OFF * usual * length + 2) | (reading_confidence > 0.5)
    is_replaced = is_unreadable & ~may_change & (reading != NONE) & is_better
    label = np.where(is_replaced, reading, label)

    is_reading = is_replaced | ((n_voices == 1) & (reading != NONE))
    confidence = np.where(is_reading, reading_confidence, together.confidence)
    confidence = np.fmin(confidence, suspicion)  # another text is right only if the label is wrong
    return Coded(label, texts), np.where(label == material.consensus, 1 - suspicion, confidence)


def _with_readings(material: Material, model: Predicted | None) -> tuple[Votes, Codes, Floats]:
    """Everyone's votes and the out-of-fold readings; per item, its reading and the confidence."""
    votes = material.independent
    texts = votes.labels.texts.cast(pa.large_string())
    reading, confidence = np.full(votes.n_items, NONE, np.int32), np.zeros(votes.n_items)
    if model is not None:
        codes, new_texts = codes_among(texts, model.label.texts)
        texts = pa.concat_arrays([texts, new_texts])
        items = model.item[model.out_of_fold]
        reading[items] = look_up(model.label.codes, codes)[model.out_of_fold]
        confidence[items] = model.confidence[model.out_of_fold]
    read = np.flatnonzero(reading != NONE).astype(np.int32)
    item, annotator, label = sorted_rows(
        np.append(votes.item, read),
        np.append(votes.annotator, np.full_like(read, votes.n_annotators)),
        np.append(votes.label, reading[read]),
    )
    labels = Labels(texts, text_keys(texts), n_classes=0)
    voices = Votes(item, annotator, label, votes.item_keys, votes.n_annotators + 1, labels)
    return voices, reading, confidence
