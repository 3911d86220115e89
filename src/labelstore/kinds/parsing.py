"""Checks on typed answers that several kinds share."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import to_arrow, to_numpy
from labelstore.kernels.coding import Coded
from labelstore.protocols.kind import BadRowsError


def refuse_long(column: Coded, limit: int, what: str) -> None:
    """Raise BadRowsError for texts of more than `limit` characters. `what` names such a text."""
    lengths = to_numpy(pc.utf8_length(column.texts))
    if (lengths > limit).any():
        raise BadRowsError(
            column.rows_with(lengths > limit),
            lambda row: (
                f"the {what} has {lengths[column.codes[row]]:,} characters, past the limit of "
                f"{limit:,}. Check that the column is the right one."
            ),
        )


def single_strings(labels: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A column of strings, from one that may hold lists of at most one."""
    if not is_list(labels):
        return labels
    lengths = to_numpy(pc.list_value_length(labels))
    if (lengths > 1).any():
        raise BadRowsError(
            lengths > 1,
            lambda row: (
                f"{labels[row].as_py()} is several labels, where the task takes one. "
                "Import such answers into a task of their own, with --kind multilabel."
            ),
        )
    return pc.list_flatten(labels).take(to_arrow(np.cumsum(lengths) - 1, lengths == 0))


def is_list(labels: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_list(labels.type) or pa.types.is_large_list(labels.type))


def where_different(typed: Coded, values: pa.Array) -> pa.Array | None:
    """Each row's typed text, or NULL where it equals the value given for that text."""
    differs = ~to_numpy(pc.equal(typed.texts, values))
    if not differs.any():
        return None
    return typed.texts.take(to_arrow(typed.codes, ~typed.rows_with(differs)))
