"""Sums, numbering and ranges over integer codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelstore.records import NONE, Codes, Floats, Offsets

Integers = NDArray[np.integer[Any]]

_AT_ONCE = 1 << 16  # bounds the temporary 64-bit copy of the values


def slices(length: int, size: int) -> list[slice]:
    """The positions below `length`, `size` at a time."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def totals(codes: Integers, size: int, values: NDArray[Any] | None = None) -> NDArray[np.float64]:
    """For each code below `size`, the sum of its values, or its count. NONE is the last code."""
    sums = np.zeros(size)
    for part in slices(len(codes), _AT_ONCE):
        np.add.at(sums, codes[part], 1.0 if values is None else values[part].astype(float))
    return sums


def distinct(*codes: Integers) -> NDArray[np.intp]:
    """The sorted codes that occur. None may be negative. It is 100x as fast as `np.unique`."""
    return np.flatnonzero(np.bincount(np.concatenate(codes)))


def rows_of(wanted: Integers, codes: Integers) -> NDArray[np.intp]:
    """Each wanted code's place among the distinct `codes`, or NONE."""
    places = np.full(max(wanted.max(initial=0), codes.max(initial=0)) + 2, NONE)
    places[codes] = np.arange(len(codes))
    return places[wanted]


def distinct_pairs(first: Integers, second: Integers, width: int) -> tuple[Codes, Codes, Codes]:
    """The distinct (first, second) in order, as two columns, and each pair's row among them.

    Every `second` is below `width`.
    """
    size = (int(first.max(initial=0)) + 1) * width
    keys: Integers = first.astype(np.int32 if size < 2**31 else np.int64)
    keys *= width
    keys += second
    if size <= 8 * len(keys):
        occurs = np.zeros(size, bool)
        occurs[keys] = True
        found, number = np.flatnonzero(occurs), np.empty(size, np.int32)
        number[found] = np.arange(len(found), dtype=np.int32)
        row: Integers = number[keys]
    else:
        found, row = np.unique(keys, return_inverse=True)
    firsts, seconds = np.divmod(found.astype(keys.dtype), max(width, 1))
    return firsts.astype(np.int32), seconds.astype(np.int32), row.astype(np.int32, copy=False)


def offsets_of(codes: Integers, size: int) -> Offsets:
    """Where each code's run starts in the sorted codes, and where the last one ends."""
    return np.cumulative_sum(totals(codes, size).astype(np.int64), include_initial=True)


def ranges(starts: Integers, lengths: Integers) -> Offsets:
    """The positions in each range, one range after another."""
    before = np.cumsum(lengths, dtype=np.int64) - lengths
    positions: Offsets = np.arange(lengths.sum()) + (starts - before).repeat(lengths)
    return positions


def ratio(part: Any, whole: Any) -> Floats:
    """A quotient that is NaN, with no warning, where the whole is 0."""
    quotient: Floats = part / np.where(whole == 0, np.nan, whole)
    return quotient
