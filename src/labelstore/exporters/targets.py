"""An export's labels as the arrays that a loss takes. The matrices are [row, class number]."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, diags_array

from labelstore.arrays import to_numpy, whole
from labelstore.kernels.coding import Coded


def targets(rows: pa.Table, n_classes: int, by_strategy: bool) -> dict[str, Any]:
    """`label` as a class number, or as 0s and 1s for a set; `soft_label`; and `nda`."""
    if "class_numbers" in rows.column_names:
        label = _hard_labels(rows, n_classes)
    else:
        label = to_numpy(rows["class_number"]).astype(np.int64)
    soft_label = soft_labels(rows, n_classes, by_strategy)
    return {"label": label, "soft_label": soft_label, "nda": _nda(rows, n_classes)}


def soft_labels(rows: pa.Table, n_classes: int, by_strategy: bool) -> csr_array:
    """Where a strategy chose the rows, the weighted mean of each item's; `rows` must have them all.

    Otherwise the NDA, or the label itself where that does not come from votes.
    """
    hard = _hard_labels(rows, n_classes)
    if by_strategy:
        item, weight = Coded.of(rows["item"]).codes, to_numpy(rows["weight"])
        weight = np.where(np.bincount(item, weight)[item] > 0, weight, 1)  # never divide by 0
        share = weight / np.bincount(item, weight)[item]
        by_item = csr_array((share, (item, np.arange(len(rows)))), (len(rows), len(rows)))
        return (by_item @ hard).astype(np.float32)[item]
    voted = to_numpy(pc.equal(rows["label_source"], "votes")).astype(np.float32)
    return csr_array(diags_array(voted) @ _nda(rows, n_classes) + diags_array(1 - voted) @ hard)


def _hard_labels(rows: pa.Table, n_classes: int) -> csr_array:
    if "class_numbers" in rows.column_names:
        sets = whole(rows["class_numbers"])
        at = to_numpy(pc.list_parent_indices(sets)), to_numpy(pc.list_flatten(sets))
    else:
        at = np.arange(len(rows)), to_numpy(rows["class_number"])
    return csr_array((np.ones(len(at[0]), np.float32), at), (len(rows), n_classes))


def _nda(rows: pa.Table, n_classes: int) -> csr_array:
    nda = whole(rows["nda"])
    entries = pc.list_flatten(nda)
    at = to_numpy(pc.list_parent_indices(nda)), to_numpy(entries.field("class_number"))
    shares = to_numpy(entries.field("share")).astype(np.float32)
    return csr_array((shares, at), (len(rows), n_classes))
