"""Columns of any type as float32 matrices."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import to_arrow, to_numpy, whole
from labelstore.importers import cells
from labelstore.importers.names import shown
from labelstore.importers.tables import Table
from labelstore.records import Floats, Mask

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
MISSING = r"(?i)^(|na|n/a|#n/a|nan|null|none)$"
DECIMAL_COMMA = r"^\s*[-+]?(0,\d+|\d{4,},\d+|\d+,(\d{1,2}|\d{4,}))([eE][-+]?\d+)?\s*$"
"""A comma that cannot be one between thousands."""


class Numbers:
    """Reads numbers, however they were typed. Lists give a column for each position."""

    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        self._table, self.columns = table, list(columns)
        typed = [table.sample[name] for name in columns if is_text(table.sample[name].type)]
        texts = _stacked(typed, pa.large_string())
        self._decimal_comma = bool(
            cells.holds_byte(texts, b",")
            and cells.matches(texts, DECIMAL_COMMA).any()
            and not cells.matches(texts, r"^[-+\d]*\.\d").any()
        )
        self._widths = {
            name: pc.mode(pc.list_value_length(table.sample[name]))[0]["mode"].as_py()
            for name in columns
            if cells.is_list(table.sample[name])
            and table.sample[name].null_count < len(table.sample)
        }

    @property
    def names(self) -> list[str]:
        """Per column of the matrix."""
        names = []
        for name in self.columns:
            width = self._widths.get(name)
            names += [name] if width is None else [f"{name}[{i}]" for i in range(width)]
        return names

    def read(self, batch: pa.Table) -> tuple[Floats, Mask]:
        """[row, column] with NaN where a value is missing, and which rows were not rejected."""
        blocks = []
        # Neighbours of one type are parsed as one, as there may be thousands.
        runs = groupby(self.columns, lambda name: (name in self._widths, batch[name].type))
        for (holds_lists, type), alike in runs:
            if holds_lists:
                blocks += [self._places(whole(batch[name]), self._widths[name]) for name in alike]
            else:
                columns = [batch[name] for name in alike]
                values = parse(_stacked(columns, type), self._decimal_comma)
                blocks.append(values.reshape(len(columns), len(batch)))
        matrix = np.concatenate(blocks).T
        bad: Mask = np.isinf(matrix).any(axis=1)
        self._table.without(batch, bad, lambda at: self._fault(batch, at, matrix[at]))
        return matrix, ~bad

    def _fault(self, batch: pa.Table, at: int, row: Floats) -> str:
        ends = np.cumsum([self._widths.get(name, 1) for name in self.columns])
        name = self.columns[ends.searchsorted(np.isinf(row).argmax(), "right")]
        wanted = f"{self._widths[name]:,} numbers" if name in self._widths else "a number"
        return (
            f"column {shown(name)} holds {shown(str(batch[name][at].as_py()))} in place of "
            f"{wanted} such as -1234.5. Correct it."
        )

    @staticmethod
    def _places(column: pa.Array, width: int) -> Floats:
        """Lists as [place, row], infinite where a cell cannot be used."""
        block = np.full((len(column), width), np.inf, np.float32)
        if cells.is_list(column):
            fits = to_numpy(pc.list_value_length(column), -1) == width
            block[to_numpy(column.is_null())] = np.nan
            block[fits] = parse(column.filter(to_arrow(fits)).flatten()).reshape(block[fits].shape)
        return block.T


def _stacked(columns: list[pa.ChunkedArray], type: pa.DataType) -> pa.Array:
    chunks = [chunk for column in columns for chunk in column.chunks]
    return whole(pa.chunked_array([c if c.type == type else c.cast(type) for c in chunks], type))


def parse(column: pa.Array, decimal_comma: bool = False) -> Floats:
    """float32: NaN for a missing value, and infinite for anything else that is no number."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if not is_text(column.type):
        try:
            return to_numpy(column.cast(pa.float32(), safe=False), np.nan)
        except pa.ArrowException:
            return np.full(len(column), np.inf, np.float32)
    column = pc.utf8_trim_whitespace(column)
    if decimal_comma:
        column = pc.replace_substring(column, ",", ".")
    try:
        return to_numpy(column.cast(pa.float32()), np.nan)
    except pa.ArrowInvalid:
        column = pc.replace_substring(column, "\N{MINUS SIGN}", "-")
    is_number = cells.matches(column, NUMBER)
    missing = cells.matches(column, MISSING) | to_numpy(column.is_null())
    values = np.where(missing, np.nan, np.inf).astype(np.float32)
    values[is_number] = to_numpy(column.filter(to_arrow(is_number)).cast(pa.float32()))
    return values


def looks_numeric(column: pa.ChunkedArray) -> bool:
    """Whether at least half its filled cells are meant as numbers. The rest are then mistakes."""
    values = whole(column)
    values = values.flatten() if cells.is_list(values) else values
    if is_text(values.type):  # 1,234.5 and 12% count too, so that they are refused, not ignored.
        meant = cells.matches(values, r"^\W*\d[\d\s.,']*([eE][-+]?\d+)?\W*$").sum()
        filled = len(values) - values.null_count - cells.matches(values, MISSING).sum()
        return bool(meant and 2 * meant >= filled)
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(values.type) for test in tests)


def is_text(type: pa.DataType) -> bool:
    return type in (pa.string(), pa.large_string())
