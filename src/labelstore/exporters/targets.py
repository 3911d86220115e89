"""An export's labels as the dense arrays that a loss takes."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import to_arrow, to_numpy, whole
from labelstore.records import NONE, Floats


def soft_labels(batch: pa.Table, n_classes: int) -> Floats:
    """[row, class number]: the NDA, or the label itself where that does not come from votes."""
    soft = np.zeros((len(batch), n_classes), np.float32)
    nda = whole(batch["nda"])
    entries = pc.list_flatten(nda)
    at = to_numpy(pc.list_parent_indices(nda)), to_numpy(entries.field("class_number"))
    soft[at] = to_numpy(entries.field("share"))
    settled = to_numpy(pc.not_equal(batch["label_source"], "votes"))
    soft[settled] = hard_labels(batch.filter(to_arrow(settled)), n_classes)
    return soft


def hard_labels(batch: pa.Table, n_classes: int) -> Floats:
    """[row, class number]: 1 for each class of the row's label."""
    hard = np.zeros((len(batch), n_classes), np.float32)
    if "class_numbers" in batch.column_names:
        sets = whole(batch["class_numbers"])
        hard[to_numpy(pc.list_parent_indices(sets)), to_numpy(pc.list_flatten(sets))] = 1
    else:
        hard[np.arange(len(batch)), to_numpy(batch["class_number"], NONE)] = 1
    return hard


def targets(batch: pa.Table, n_classes: int) -> dict[str, NDArray[Any]]:
    """`label` as a class number, or as 0s and 1s for a set; and `soft_label`."""
    if "class_numbers" in batch.column_names:
        label = hard_labels(batch, n_classes)
    else:
        label = to_numpy(batch["class_number"]).astype(np.int64)
    return {"label": label, "soft_label": soft_labels(batch, n_classes)}
