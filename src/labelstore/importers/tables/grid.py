"""Tables that people lay out by hand: a title on top, blank rows, the header pasted in again."""

from collections.abc import Callable, Sequence
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import to_arrow, to_numpy
from labelstore.importers import cells
from labelstore.importers.names import role_of
from labelstore.importers.tables.table import Table

HEAD_ROWS = 60


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The position of the header among a table's first rows; None if they are all blank."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        return None
    for position, row in enumerate(rows):
        roles = {role_of(cell) for cell in row[:100] if len(cell) < 40} - {None}
        if "item" in roles and len(roles) > 1:
            return position
    usual = median_high(count for count in filled if count)
    first_full = next(position for position, count in enumerate(filled) if count >= usual)
    for position in range(first_full):
        # A header may leave cells blank, as above an index; a title is short or stands apart.
        width = filled[position] + (bool(filled[position]) and not rows[position][0].strip())
        if 2 * width > usual and all(filled[position:first_full]):
            return position
    return first_full


class Grid(Table):
    """A table whose cells are all strings."""

    def _take_header(self, names: Sequence[str], row: int, titled: bool) -> None:
        last = max(number for number, name in enumerate(names, 1) if name.strip())
        self._name_columns(names[:last])
        if titled:
            self.note(f"The header is on {self.unit} {row}; what stands above it was left out.")

    def _data_rows(self, batch: pa.Table) -> pa.Table:
        """A batch of every column, without blank rows and copies of the header."""
        blank = self._rows_where(batch, lambda _name, column: cells.is_blank(column))
        copies = self._rows_where(batch, self._is_heading)
        if (copies & ~blank).any():
            self.note("The header is repeated further down; the copies were left out.")
        spare = blank | copies
        return batch.filter(to_arrow(~spare)) if spare.any() else batch

    def _is_heading(self, name: str, column: pa.ChunkedArray) -> cells.Mask:
        # Files joined end to end keep their byte-order marks.
        spellings = cells.strings([self.written[name], f"\ufeff{self.written[name]}"])
        return to_numpy(pc.or_(*(pc.equal(column, spelling) for spelling in spellings)))

    def _rows_where(
        self, batch: pa.Table, test: Callable[[str, pa.ChunkedArray], cells.Mask]
    ) -> cells.Mask:
        passed = np.ones(len(batch), bool)
        for name in self.header:
            if passed.any():
                passed &= test(name, batch[name])
        return passed
