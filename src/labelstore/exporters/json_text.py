"""Arrow values as JSON, a column at a time."""

import base64
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import text_scalar, to_arrow, to_numpy, to_strings, whole
from labelstore.kernels.coding import utf8

_ESCAPES = {special: json.dumps(special)[1:-1] for special in ["\\", '"', *map(chr, range(32))]}


def objects(table: pa.Table) -> pa.Array:
    """Each row as a JSON object."""
    return _objects(table.column_names, [whole(column) for column in table.columns])


def encoded(values: pa.Array) -> pa.Array:
    """Each value as JSON, and NULL for NULL. JSON has no NaN or infinity: they become NULL too."""
    type = values.type
    if pa.types.is_floating(type):
        finite = _only(as_text(values), pc.is_finite(values))
        # Readers that infer types would take 1 for an integer, and then fail on 0.5.
        return pc.if_else(
            pc.ascii_is_decimal(pc.ascii_ltrim(finite, "-")), joined(finite, ".0"), finite
        )
    if is_plain(type):
        return as_text(values)
    if pa.types.is_struct(type):
        return _only(_objects(type.names, values.flatten()), values.is_valid())
    if pa.types.is_map(type):
        return encoded(values.cast(pa.list_(pa.struct([type.key_field, type.item_field]))))
    if _is_list(type):
        lengths = to_numpy(pc.list_value_length(values))
        offsets = to_arrow(np.cumulative_sum(lengths, dtype=np.int64, include_initial=True))
        members = pa.LargeListArray.from_arrays(offsets, _or_null(pc.list_flatten(values)))
        return _only(joined("[", pc.binary_join(members, text_scalar(",")), "]"), values.is_valid())
    return joined('"', _escaped(as_text(values)), '"')


def is_plain(type: pa.DataType) -> bool:
    """Whether its values are numbers or Booleans, which need no quotes."""
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(type) for test in tests)


def as_text(values: pa.Array) -> pa.Array:
    """Each value as a string: JSON for a list or record, and Base64 for bytes."""
    type = values.type
    if _is_list(type) or pa.types.is_struct(type) or pa.types.is_map(type):
        return encoded(values)
    if pa.types.is_binary(type) or pa.types.is_large_binary(type):
        return to_strings(
            [v if v is None else base64.b64encode(v).decode() for v in values.tolist()]
        )
    if pa.types.is_interval(type) or pa.types.is_union(type):
        return to_strings([None if value is None else str(value) for value in values.tolist()])
    return values.cast(pa.large_string())


def joined(*parts: str | pa.Array) -> pa.Array:
    """Concatenate the parts row by row. A row is NULL if any of its parts is."""
    columns = [text_scalar(part) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*columns)


def _objects(names: list[str], columns: list[pa.Array]) -> pa.Array:
    parts: list[str | pa.Array] = []
    for name, column in zip(names, columns, strict=True):
        key = json.dumps(name, ensure_ascii=False)
        parts += [f"{',' if parts else '{'}{key}:", _or_null(column)]
    return joined(*parts, "}")


def _escaped(texts: pa.Array) -> pa.Array:
    every = utf8(texts).to_pybytes()
    for special, escape in _ESCAPES.items():
        if ord(special) in every:
            texts = pc.replace_substring(texts, special, escape)
    return texts


def _or_null(values: pa.Array) -> pa.Array:
    return pc.coalesce(encoded(values), text_scalar("null"))


def _only(texts: pa.Array, kept: pa.Array) -> pa.Array:
    return pc.if_else(kept, texts, pa.nulls(1, texts.type)[0])


def _is_list(type: pa.DataType) -> bool:
    return isinstance(type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
