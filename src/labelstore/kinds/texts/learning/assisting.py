"""Assisted labels: the consensus of people, machine votes and the recogniser's readings."""

import numpy as np
import pyarrow as pa

from labelstore.arrays import look_up
from labelstore.kernels.coding import Coded, sorted_rows
from labelstore.kernels.hashing import text_keys
from labelstore.kinds.texts.edits import edit_counts
from labelstore.kinds.texts.readings import codes_among, texts_of
from labelstore.kinds.texts.tokens import Folding
from labelstore.protocols.learning import Predicted, TaskData
from labelstore.records import NONE, Codes, Floats, Labels, Mask, Votes

_FAR_OFF = 3  # times the recogniser's usual edits


def assisted_labels(
    data: TaskData, model: Predicted | None, suspicion: Floats, is_unreadable: Mask
) -> tuple[Coded, Floats]:
    """Per item: the text, and the probability that it is right.

    Machines and the recogniser vote as further annotators, but one of them cannot outvote one
    person. In that case the reading replaces only a label that is flagged as unreadable, and only
    if the reading is confident or very different.
    """
    if model is None and len(data.everyone) == len(data.votes):
        return Coded(data.consensus, data.votes.labels.texts), 1 - suspicion
    all_votes, reading, reading_confidence = _with_readings(data, model)
    together = data.kind.aggregate(data.method, all_votes, data.gold, data.options)
    new_texts = [] if together.new_texts is None else [together.new_texts]
    texts = pa.concat_arrays([all_votes.labels.texts, *new_texts])

    n_all_votes, n_people = np.diff(all_votes.offsets), np.diff(data.votes.offsets)
    is_joined = np.diff(all_votes.offsets) > np.diff(data.independent.offsets)
    is_joined |= np.diff(data.everyone.offsets) > n_people
    may_change = (is_joined & (n_all_votes > 2) & ~together.is_tie) | (data.consensus == NONE)
    label = np.where(may_change, together.label, data.consensus)

    read = np.flatnonzero((reading != NONE) & (label != NONE))
    edits, length = np.zeros((2, len(label)))
    edits[read], length[read] = edit_counts(
        texts_of(label[read], texts),
        texts_of(reading[read], texts),
        "character",
        Folding.of(data.options),
    )
    usual = edits[~is_unreadable].sum() / max(length[~is_unreadable].sum(), 1)
    is_better = (edits > _FAR_OFF * usual * length + 2) | (reading_confidence > 0.5)
    is_replaced = is_unreadable & ~may_change & (reading != NONE) & is_better
    label = np.where(is_replaced, reading, label)

    is_reading = is_replaced | ((n_all_votes == 1) & (reading != NONE))
    confidence = np.where(is_reading, reading_confidence, together.confidence)
    confidence = np.fmin(confidence, suspicion)  # another text is right only if the label is wrong
    return Coded(label, texts), np.where(label == data.consensus, 1 - suspicion, confidence)


def _with_readings(data: TaskData, model: Predicted | None) -> tuple[Votes, Codes, Floats]:
    """Everyone's votes and the out-of-fold readings; per item, its reading and the confidence."""
    votes = data.independent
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
    all_votes = Votes(item, annotator, label, votes.item_keys, votes.n_annotators + 1, labels)
    return all_votes, reading, confidence
