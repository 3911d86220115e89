"""Exported rows as the sparse matrices that a loss takes. Each is [row, class number]."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from labelstore.arrays import to_numpy, whole
from labelstore.kernels.coding import Coded


def ones_at(rows: NDArray[Any], numbers: NDArray[Any], shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), np.float32), (rows, numbers)), shape)


def soft_labels(rows: pa.Table, hard: csr_array, by_strategy: bool) -> csr_array:
    """Each row's NDA, or its `hard` label if that does not come from votes.

    If a strategy chose the rows, it is instead the weighted mean of the item's hard labels, so
    `rows` must hold all the rows of each item.
    """
    if by_strategy:
        item, weight = Coded.of(rows["item"]).codes, to_numpy(rows["weight"])
        # If all of an item's weights are 0, its rows count equally.
        weight = np.where(np.bincount(item, weight)[item] > 0, weight, 1)
        share = weight / np.bincount(item, weight)[item]
        by_item = csr_array((share, (item, np.arange(len(rows)))), (len(rows), len(rows)))
        return (by_item @ hard).astype(np.float32)[item]
    voted = to_numpy(pc.equal(rows["label_source"], "votes")).astype(np.float32)
    return csr_array(diags_array(voted) @ nda(rows, hard.shape[1]) + diags_array(1 - voted) @ hard)


def nda(rows: pa.Table, n_classes: int) -> csr_array:
    lists = whole(rows["nda"])
    entries = pc.list_flatten(lists)
    at = to_numpy(pc.list_parent_indices(lists)), to_numpy(entries.field("class_number"))
    shares = to_numpy(entries.field("share")).astype(np.float32)
    return csr_array((shares, at), (len(rows), n_classes))
