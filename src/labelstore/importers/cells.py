"""Cells of any type as the text that a person would have typed, a column at a time."""

import ast
import json
import re
from collections.abc import Sequence
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import to_arrow, to_numpy, to_strings, whole

Mask = NDArray[np.bool_]
IMAGE_REFERENCE = r"(?i)^[^\n]*\.(jpe?g|png|gif|bmp|tiff?|webp)(\?\S*)?\s*$"
_MEMBER = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|0|[1-9][0-9]*""")
_PRINTED_ARRAY = re.compile(rf"\[\s*(?:(?:{_MEMBER.pattern})(?:\s*,\s*|\s+|(?=\])))+\]")
"""A list as Python prints it, or an array as NumPy does, which leaves out the commas."""


def strings(texts: Sequence[str | None]) -> pa.Array:
    return to_strings(texts).cast(pa.string())


def repeated(text: str | None, length: int) -> pa.Array:
    return pa.repeat(strings([text])[0], length)


def lists_of(members: pa.Array, lengths: NDArray[Any], null: Mask) -> pa.Array:
    """Consecutive members as lists of these lengths."""
    offsets = np.cumulative_sum(lengths, dtype=np.int32, include_initial=True)
    return pa.ListArray.from_arrays(to_arrow(offsets), members, mask=to_arrow(null))


def string_lists(lists: Sequence[Sequence[str] | None]) -> pa.Array:
    members = strings(list(chain.from_iterable(filter(None, lists))))
    lengths = np.array([-1 if names is None else len(names) for names in lists], np.int32)
    return lists_of(members, lengths.clip(0), lengths < 0)


def typed(value: Any) -> str | None:
    """One value from JSON, a sheet or a frame as text: 7.0 is `7`, and NaN is None."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return None if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def from_values(values: Sequence[Any], *, lists: bool = True) -> pa.Array:
    """Python values as strings; or, with `lists`, as lists of strings if all are flat lists."""
    types = set(map(type, values))
    if not types.isdisjoint([set, frozenset]):
        ordered = [sorted(v, key=str) if isinstance(v, set | frozenset) else v for v in values]
        return from_values(ordered, lists=lists)
    if types <= {str, NoneType}:
        return strings(values)
    if types == {int}:
        return strings(list(map(str, values)))
    if lists and types <= {list, NoneType}:
        member_types = set(map(type, chain.from_iterable(filter(None, values))))
        if member_types <= {str}:
            return string_lists(values)
        if member_types.isdisjoint([list, dict]):
            return string_lists([vs and [typed(v) or "" for v in vs] for vs in values])
    return strings(list(map(typed, values)))


def is_list(column: pa.Array | pa.ChunkedArray) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column as strings, or lists of strings. Raises `ArrowException` if it has no such form."""
    if isinstance(column, pa.ChunkedArray):
        column = whole(column)
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices)
    if is_list(column):
        lengths, null = to_numpy(pc.list_value_length(column)), to_numpy(column.is_null())
        members = pc.coalesce(as_text(column.flatten()).cast(pa.string()), strings([""])[0])
        return lists_of(members, lengths, null)
    if pa.types.is_floating(column.type):
        values = to_numpy(column, np.nan)
        fractional = (values != np.trunc(values)) | ~(np.abs(values) < 2.0**63)
        integers = to_arrow(np.where(fractional, 0, values).astype(np.int64), fractional)
        others = to_arrow(values, np.isnan(values))
        return pc.coalesce(integers.cast(pa.string()), others.cast(pa.string()))
    return column.cast(pa.string())


def matches(column: pa.Array | pa.ChunkedArray, pattern: str) -> Mask:
    """Which strings hold an RE2 pattern. NULL does not."""
    return to_numpy(pc.match_substring_regex(column, pattern))


def is_blank(column: pa.Array | pa.ChunkedArray) -> Mask:
    """Which cells are NULL, empty or only white space."""
    if is_list(column):
        return to_numpy(column.is_null())
    return np.where(to_numpy(pc.binary_length(column)), to_numpy(pc.utf8_is_space(column)), True)


def is_true(column: pa.Array) -> Mask:
    return matches(column, r"(?i)^\s*(true|t|yes|y|x|1|1\.0)\s*$")


def whole_numbers(column: pa.Array) -> NDArray[np.int64]:
    """Strings as numbers from 0 up, and -1 for any other cell."""
    is_number = matches(column, r"^\s*\d+(\.\d*)?([eE][+-]?\d+)?\s*$")
    digits = pc.utf8_trim_whitespace(column.filter(to_arrow(is_number)))
    numbers = np.full(len(column), -1.0)
    numbers[is_number] = to_numpy(digits.cast(pa.float64()))
    return np.where((numbers == np.trunc(numbers)) & (numbers < 1e15), numbers, -1).astype(np.int64)


def joined(lists: pa.Array | pa.ChunkedArray, separator: str) -> pa.Array:
    return pc.binary_join(lists, strings([separator])[0])


def holds_byte(column: pa.Array, byte: bytes) -> bool:
    """Whether any cell may hold the byte. It is fast, and can give a false positive."""
    data = (column.values if is_list(column) else column).buffers()[2]
    return data is not None and bool((np.frombuffer(data, np.uint8) == byte[0]).any())


def as_set(cell: str, delimiter: str | None) -> list[str] | None:
    """The labels in a cell that is a JSON array, or has `delimiter` between them."""
    if not cell.strip():
        return None
    if (names := array_in(cell)) is not None:
        return names
    return [name for name in cell.split(delimiter) if name.strip()] if delimiter else [cell]


def array_in(cell: str) -> list[str] | None:
    """The members of a flat array, in JSON or as Python or NumPy prints it; otherwise None."""
    cell = cell.strip()
    if not cell.startswith("["):
        return None
    try:
        members = orjson.loads(cell)
    except orjson.JSONDecodeError:
        return _printed_array(cell)
    types = set(map(type, members))
    if list in types or dict in types:
        return None
    return list(filter(None, members if types == {str} else map(typed, members)))


def _printed_array(cell: str) -> list[str] | None:
    if not _PRINTED_ARRAY.fullmatch(cell):
        return None
    try:
        members = [str(ast.literal_eval(member)) for member in _MEMBER.findall(cell)]
        "".join(members).encode()  # This fails if an escape spelt a lone surrogate.
    except (ValueError, SyntaxError):
        return None
    return list(filter(None, members))


def as_sets(column: pa.Array, delimiter: str | None) -> pa.Array:
    """`as_set` for a column, worked out once for each distinct cell."""
    if is_list(column):
        return column
    coded = column.dictionary_encode()
    sets = [as_set(cell, delimiter) for cell in coded.dictionary.to_pylist()]
    return string_lists(sets).take(coded.indices)
