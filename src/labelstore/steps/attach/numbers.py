"""Columns of any type as float32 matrices."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import to_arrow, to_numpy, whole
from labelstore.importers import cells
from labelstore.importers.names import shown
from labelstore.importers.tables import ROW, Table
from labelstore.records import Floats, Mask

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
MISSING = r"(?i)^(|na|n/a|#n/a|nan|null|none)$"
DECIMAL_COMMA = r"^\s*[-+]?(0,\d+|\d{4,},\d+|\d+,(\d{1,2}|\d{4,}))([eE][-+]?\d+)?\s*$"
"""A comma that cannot be one between thousands."""


class Numbers:
    """Reads numbers, however they were typed. A column of lists gives a column for each place."""

    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        self._table, self.columns = table, list(columns)
        typed = [table.sample[name] for name in columns if is_text(table.sample[name].type)]
        self._decimal_comma = any(cells.matches(each, DECIMAL_COMMA).any() for each in typed)
        self._decimal_comma &= not any(cells.matches(each, r"^[-+\d]*\.\d").any() for each in typed)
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
        blocks, good = [], np.ones(len(batch), bool)
        for name in self.columns:
            block = self._block(batch, name)
            for at in np.flatnonzero(np.isinf(block).any(0) & good).tolist():
                wanted = f"{self._widths[name]:,} numbers" if name in self._widths else "a number"
                self._table.reject(
                    batch[ROW][at].as_py(),
                    f"column {shown(name)} holds {shown(str(batch[name][at].as_py()))} in place of "
                    f"{wanted} such as -1234.5. Correct it.",
                )
                good[at] = False
            blocks.append(block)
        return np.concatenate(blocks).T, good

    def _block(self, batch: pa.Table, name: str) -> Floats:
        """[place, row], infinite where a cell cannot be used."""
        column = whole(batch[name])
        if name not in self._widths:
            return parse(column, self._decimal_comma)[None]
        block = np.full((len(column), self._widths[name]), np.inf, np.float32)
        if cells.is_list(column):
            fits = to_numpy(pc.list_value_length(column), -1) == block.shape[1]
            block[to_numpy(column.is_null())] = np.nan
            block[fits] = parse(column.filter(to_arrow(fits)).flatten()).reshape(block[fits].shape)
        return block.T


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
    if is_text(values.type):  # also 1,234.5 and 12%: refusing those is safer than leaving them out
        meant = cells.matches(values, r"^\W*\d[\d\s.,']*([eE][-+]?\d+)?\W*$").sum()
        filled = len(values) - values.null_count - cells.matches(values, MISSING).sum()
        return bool(meant and 2 * meant >= filled)
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(is_kind(values.type) for is_kind in kinds)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())
