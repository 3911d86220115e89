"""Columns of text as integer codes, so that each distinct text is worked on once."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import look_up, to_arrow, to_numpy, to_strings
from labelstore.records import NONE, Codes, Mask


@dataclass(frozen=True)
class Coded:
    codes: Codes
    """Per row: an index into `texts`, or NONE."""
    texts: pa.Array

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> Coded:
        if not len(column):
            return cls.missing(0)
        if column.type != pa.string() or column.nbytes >= 2**31:  # what 32-bit offsets reach
            column = column.cast(pa.large_string())
        encoded = column.dictionary_encode()
        chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]
        codes = np.concatenate([to_numpy(chunk.indices, NONE) for chunk in chunks])
        return cls(codes, chunks[-1].dictionary.cast(pa.large_string()))

    @classmethod
    def missing(cls, n_rows: int) -> Coded:
        return cls(np.full(n_rows, NONE, np.int32), to_strings([]))

    def respelled(self, texts: pa.Array) -> Coded:
        """The same rows with each text replaced. Texts that become equal get one code."""
        if texts.equals(self.texts):
            return self
        distinct = Coded.of(texts)
        return Coded(look_up(self.codes, distinct.codes), distinct.texts)

    def take(self, rows: NDArray[np.integer] | Mask) -> Coded:
        return Coded(self.codes[rows], self.texts)

    def counts(self) -> NDArray[np.int64]:
        """How many rows have each text."""
        counts = np.zeros(len(self.texts) + 1, np.int64)  # the last is for NONE
        np.add.at(counts, self.codes, 1)  # bincount would copy the codes as 64-bit numbers
        return counts[:-1]

    def rows_with(self, texts: Mask) -> Mask:
        """The rows whose text is one of those marked."""
        return np.append(texts, False)[self.codes]

    def decoded(self) -> pa.Array:
        return self.texts.take(to_arrow(self.codes, self.codes == NONE))


def tidy(text: str) -> str:
    """Trimmed and in NFC."""
    return unicodedata.normalize("NFC", text.strip())


def tidied(texts: pa.Array) -> pa.Array:
    """`tidy` for a column, with NULL for a blank."""
    texts = pc.utf8_trim_whitespace(texts)
    foreign = to_arrow(to_numpy(pc.invert(pc.string_is_ascii(texts))))
    if foreign.true_count:  # not utf8_normalize: up to pyarrow 25 its NFC is NFD
        composed = to_strings(list(map(tidy, texts.filter(foreign).to_pylist())))
        texts = pc.replace_with_mask(texts, foreign, composed.cast(texts.type))
    blank = to_numpy(pc.binary_length(texts)) == 0
    return texts.take(to_arrow(np.arange(len(texts)), blank)) if blank.any() else texts


def tidy_codes(column: pa.Array | pa.ChunkedArray) -> Coded:
    """Ids or class names, as they are compared."""
    typed = Coded.of(column)
    return typed.respelled(tidied(typed.texts))


def utf8(texts: pa.Array) -> pa.Buffer:
    """The bytes of large strings, end to end."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset :]
    return data[bounds[0] : bounds[len(texts)]]


def row_keys(*columns: NDArray[np.integer] | Mask) -> NDArray[np.int64]:
    """One integer per row that sorts as the columns do. Values are NONE or more."""
    keys = np.zeros(len(columns[0]), np.int64)
    span = 1
    for column in columns:
        size = int(column.max(initial=0)) + 2
        if span * size >= 2**63:
            distinct, keys = np.unique(keys, return_inverse=True)
            span = len(distinct)
        keys *= size
        keys += column
        keys += 1
        span *= size
    return keys


def sorted_rows(*columns: NDArray[Any]) -> list[Codes]:
    """The columns with their rows in order. Values are NONE or more."""
    widths = [(int(column.max(initial=0)) + 1).bit_length() for column in columns]
    if sum(widths) > 63:
        order = np.argsort(row_keys(*columns))
        return [column[order] for column in columns]
    # Sorting the rows as integers is several times quicker than sorting their positions.
    packed = np.zeros(len(columns[0]), np.int64)
    for column, width in zip(columns, widths, strict=True):
        packed <<= width
        packed |= column + 1
    packed.sort()
    unpacked = []
    for width in reversed(widths):
        unpacked.append((packed.astype(np.int32) & (1 << width) - 1) - 1)
        packed >>= width
    return unpacked[::-1]
