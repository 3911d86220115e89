"""What the values in a table's first rows say about its columns."""

from collections import Counter
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore import arrays
from labelstore.importers import cells
from labelstore.importers.tables import Table

# This many are read so that an annotator who began far down a sheet is still seen.
_SURVEYED_CELLS = 500_000


class Survey:
    def __init__(self, table: Table) -> None:
        self._table = table

    @cached_property
    def cells(self) -> dict[str, pa.Array]:
        """Each column as strings; blank if it holds something else, such as images."""
        batches, size = [self._table.sample[:0]], 0
        for batch in self._table.batches():
            batches.append(batch)
            if (size := size + batch.num_rows * batch.num_columns) > _SURVEYED_CELLS:
                break
        return {
            name: pa.concat_arrays([_plain_text(batch[name]) for batch in batches])
            for name in self._table.header
        }

    @property
    def n_rows(self) -> int:
        return len(self.cells[self._table.header[0]])

    @cached_property
    def tallies(self) -> dict[str, dict[str, int]]:
        """How often each column holds each value, whatever its case."""
        tallies = {}
        for name, column in self.cells.items():
            filled = column.filter(arrays.to_arrow(~cells.is_blank(column)))
            values, counts = pc.utf8_lower(pc.utf8_trim_whitespace(filled)).value_counts().flatten()
            tallies[name] = dict(zip(values.to_pylist(), counts.to_pylist(), strict=True))
        return tallies

    def alike(self, columns: list[str]) -> list[str]:
        """The columns that share their values: half of each one's cells occur in another."""
        while True:
            spread = Counter(value for name in columns for value in self.tallies[name])
            kept = [
                name
                for name in columns
                if 2 * sum(n for value, n in self.tallies[name].items() if spread[value] > 1)
                >= sum(self.tallies[name].values())
            ]
            if kept == columns:
                return kept if sum(bool(self.tallies[name]) for name in kept) > 1 else []
            columns = kept

    def are_counts(self, columns: list[str]) -> bool | None:
        """Whether whole numbers are counts of votes, not ratings; None if the evidence is even.

        An item's ratings rise and fall together, while its counts compete. So the variance of the
        row sums is above the sum of the columns' variances for ratings, and below it for counts.
        """
        numbers = np.array([cells.whole_numbers(self.cells[name]) for name in columns])
        known = numbers >= 0
        means = (numbers * known).sum(axis=1) / known.sum(axis=1).clip(1)
        deviations = np.where(known, numbers - means[:, None], 0)
        together = deviations.sum(axis=0).var() / max(deviations.var(axis=1).sum(), 1e-9)
        mostly_zero = (numbers == 0).mean() > 0.5 and numbers.max() > 10
        if (together < 0.5 and (numbers == 0).any()) or (mostly_zero and together < 1.5):
            return True
        return False if together > 1.25 and not mostly_zero else None


def _plain_text(column: pa.ChunkedArray) -> pa.Array:
    try:
        text = cells.as_text(column)
    except pa.ArrowException:
        return cells.repeated(None, len(column))
    return cells.joined(text, ",") if cells.is_list(text) else text
