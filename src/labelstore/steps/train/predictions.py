"""A model's predictions as rows of the store, and back.

Rows are stored in the order of their item ids, so that DuckDB finds one item's without a scan.
"""

import numpy as np
import pyarrow as pa

from labelstore.arrays import table, to_arrow, to_numpy, whole
from labelstore.db.models import StoredPredictions
from labelstore.db.session import Session
from labelstore.engine.task_votes import TaskVotes
from labelstore.kernels.coding import Coded
from labelstore.kernels.grouping import rows_of
from labelstore.protocols.learning import Predicted
from labelstore.records import NONE, Codes, Floats
from labelstore.steps.train.task_data import by_item_code, value_ids

MOST_PROBABILITIES = 5_000_000
"""The limit for one model. Above it, only each item's likeliest classes are stored."""
_FEWEST_CLASSES = 5
_DIGITS = 7  # all that float32 has; short decimals also compress well


def probability_rows(crowd: TaskVotes, predicted: Predicted) -> pa.Table:
    if predicted.probabilities is None:
        return table()
    ids = crowd.item_ids[predicted.item]
    probabilities = predicted.probabilities[np.argsort(ids)]
    n_items, n_classes = probabilities.shape
    kept = min(max(MOST_PROBABILITIES // max(n_items, 1), _FEWEST_CLASSES), n_classes)
    label = np.broadcast_to(np.arange(n_classes), probabilities.shape)
    if kept < n_classes:
        parts = np.array_split(probabilities, probabilities.size // MOST_PROBABILITIES + 1)
        label = np.concatenate([np.argpartition(p, -kept)[:, -kept:].copy() for p in parts])
    stored = np.take_along_axis(probabilities, label, 1).astype(float).round(_DIGITS)
    return table(
        item_id=np.sort(ids).repeat(kept),
        value_id=crowd.value_ids[label].ravel(),
        probability=stored.ravel(),
    )


def to_rows(
    session: Session, crowd: TaskVotes, predicted: Predicted, probabilities: pa.Table
) -> StoredPredictions:
    labels = table(
        item_id=crowd.item_ids[predicted.item],
        value_id=value_ids(session, crowd, predicted.label),
        confidence=predicted.confidence.astype(float).round(_DIGITS),
        entropy=predicted.entropy.astype(float),
        out_of_fold=predicted.out_of_fold,
    )
    details = table() if predicted.details is None else crowd.under_ids(predicted.details)
    return StoredPredictions(labels.sort_by("item_id"), probabilities, details)


def from_rows(crowd: TaskVotes, values: pa.Table, stored: StoredPredictions) -> Predicted:
    """`values` is the task's table of value_id and label."""
    item, rows = by_item_code(crowd, to_numpy(stored.labels["item_id"]), stored.labels)
    texts = whole(values["label"].cast(pa.large_string()))
    texts = texts.take(to_arrow(np.argsort(to_numpy(values["value_id"]))))
    value = to_numpy(rows["value_id"], NONE)
    used = np.unique(value[value != NONE])
    codes = np.where(value == NONE, NONE, np.searchsorted(used, value))
    details = None
    if len(stored.details):
        of_detail, details = by_item_code(crowd, to_numpy(stored.details[0]), stored.details)
        details = details.set_column(0, "item", to_arrow(of_detail))
    return Predicted(
        item,
        Coded(codes.astype(np.int32), texts.take(to_arrow(used))),
        to_numpy(rows["confidence"], np.nan),
        to_numpy(rows["entropy"], np.nan),
        to_numpy(rows["out_of_fold"]),
        _probabilities(crowd, item, stored.probabilities) if len(stored.probabilities) else None,
        details,
    )


def _probabilities(crowd: TaskVotes, items: Codes, rows: pa.Table) -> Floats:
    """[row, class], with NaN where none is stored. Classes that have since been merged add up."""
    n_classes = crowd.votes.n_classes
    row = rows_of(crowd.item_codes(to_numpy(rows["item_id"])), items)
    label = crowd.label_codes(to_numpy(rows["value_id"]))
    kept = (row != NONE) & (label != NONE) & (label < n_classes)
    cell = row[kept] * n_classes + label[kept]
    probabilities = np.zeros((len(items), n_classes), np.float32)
    np.add.at(probabilities.ravel(), cell, to_numpy(rows["probability"]).astype(np.float32)[kept])
    missing = np.ones(probabilities.shape, bool)
    missing.ravel()[cell] = False
    np.minimum(probabilities, 1, out=probabilities)
    np.copyto(probabilities, np.nan, where=missing)
    return probabilities
