"""Between Arrow and NumPy, through buffers.

pyarrow's own converters import pandas, which costs a third of a second that `import` and
`run aggregate` otherwise never spend.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def to_arrow(values: NDArray[Any], null: NDArray[np.bool_] | None = None) -> pa.Array:
    """A numeric or Boolean array, NULL where `null` is true."""
    validity = None
    if null is not None and null.any():
        validity = pa.py_buffer(np.packbits(~null, bitorder="little"))
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(column: pa.Array | pa.ChunkedArray, null: float = 0) -> NDArray[Any]:
    """A numeric or Boolean column, with `null` in place of NULL. The result may be read-only."""
    if isinstance(column, pa.ChunkedArray):
        column = whole(column)
    if pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.uint8()), null).view(np.bool_)
    letter = "f" if pa.types.is_floating(column.type) else "i"
    letter = "u" if pa.types.is_unsigned_integer(column.type) else letter
    dtype = np.dtype(f"{letter}{column.type.byte_width}")
    if not len(column):
        return np.empty(0, dtype)
    values = np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * dtype.itemsize)
    if column.null_count:
        return np.where(to_numpy(column.is_null()), dtype.type(null), values)
    return values


def to_strings(texts: Sequence[str | None]) -> pa.Array:
    """Python strings as an Arrow array."""
    present = [text or "" for text in texts]
    joined = "".join(present)
    sizes = map(len, present if joined.isascii() else map(str.encode, present))
    offsets = np.zeros(len(texts) + 1, np.int64)
    np.fromiter(sizes, np.int64, len(texts)).cumsum(out=offsets[1:])
    validity = np.packbits(np.array([text is not None for text in texts], bool), bitorder="little")
    buffers = [pa.py_buffer(part) for part in (validity, offsets, joined.encode())]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def whole(column: pa.ChunkedArray) -> pa.Array:
    """A column in one piece, copied only if it is in several."""
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])


def table(**columns: NDArray[Any] | pa.Array | pa.ChunkedArray) -> pa.Table:
    """A table from NumPy or Arrow columns."""
    arrays = [to_arrow(c) if isinstance(c, np.ndarray) else c for c in columns.values()]
    return pa.Table.from_arrays(arrays, names=list(columns))


def to_ids(codes: NDArray[np.int32], ids: NDArray[np.int32]) -> pa.Array:
    """Each code's id, and NULL for a negative code."""
    return to_arrow(look_up(codes, ids), codes < 0)


def look_up(codes: NDArray[np.int32], values: NDArray[np.int32]) -> NDArray[np.int32]:
    """`values[codes]`, where a code of -1 stays -1."""
    return np.append(values, np.int32(-1))[codes]


def text_scalar(text: str) -> pa.Scalar:
    return to_strings([text])[0]
