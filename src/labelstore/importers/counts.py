"""Vote counts: a row for each item and a column for each class. The votes are anonymous."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore import arrays
from labelstore.errors import InputError
from labelstore.importers import cells
from labelstore.importers.batches import reading, unanswered
from labelstore.importers.layout import Layout
from labelstore.importers.names import listed, shown
from labelstore.importers.reading import Reading, ReadOptions
from labelstore.importers.tables import Table
from labelstore.protocols.kind import AnswerForm

MAX_COUNT = 1_000_000
MAX_TOTAL = 150_000_000
"""The most votes in one import. A small file could otherwise ask for any amount of memory."""


def read(layout: Layout, options: ReadOptions, remembered: Mapping[str, str]) -> Reading:
    table, classes = layout.table, layout.classes
    if not classes:
        raise table.error("no column holds counts of votes. Check the file, or drop --format.")
    if options.form not in (None, AnswerForm.ONE):
        raise table.error(f"counts cannot make up answers of {options.form}. Import it as classes.")
    mapping = layout.mapping("counts", list(classes))
    table.note(f"The columns {listed(classes)} are read as counts of anonymous votes.")
    return reading(table, options, mapping, AnswerForm.ONE, _batches(layout, mapping))


def vote_counts(table: Table, batch: pa.Table, name: str) -> NDArray[np.int64]:
    """A column of counts: 0 for a blank, and -1 in a row that was set aside."""
    texts = table.plain(batch, name)
    counts = np.where(cells.is_blank(texts), 0, cells.whole_numbers(texts))
    counts[counts > MAX_COUNT] = -1
    table.without(
        batch,
        counts < 0,
        lambda at: (
            f"{shown(texts[at].as_py())} in column {shown(name)} is not a number of votes. "
            f"Write a whole number up to {MAX_COUNT:,}."
        ),
    )
    return counts


def counted(votes: pa.Table, counts: NDArray[np.int64]) -> pa.Table:
    """The rows that stand for any votes, each with its `count`."""
    return votes.append_column("count", arrays.to_arrow(counts)).filter(arrays.to_arrow(counts > 0))


def require_within_limit(files: Iterable[tuple[Reading, pa.Table]]) -> None:
    """Stop at the row where an import's counts pass the limit. Tables have `row` and `count`."""
    before = 0
    for file, rows in files:
        sums = before + arrays.to_numpy(rows["count"]).cumsum()
        if (over := int(sums.searchsorted(MAX_TOTAL, side="right"))) < len(sums):
            earlier = f", {before:,} of them in earlier files" if before else ""
            raise InputError(
                f"{file.locate(rows['row'][over].as_py())}: the counts up to here pass the limit "
                f"of {MAX_TOTAL:,} votes in one import. By the end of this file they come to "
                f"{sums[-1]:,}{earlier}. Nothing was imported. Check that the numbers are counts "
                "of votes. If they are, import the rows in parts, with one command for each."
            )
        before = int(sums.max(initial=before))


def _batches(layout: Layout, mapping: Mapping[str, str]) -> Iterator[pa.Table]:
    names = cells.strings(list(layout.classes.values()))
    for batch, items in layout.items(mapping):
        counts = np.stack([vote_counts(layout.table, batch, name) for name in layout.classes], 1)
        is_good = counts.min(axis=1) >= 0
        row, column = np.nonzero(counts * is_good[:, None])
        votes = items.take(arrays.to_arrow(row))
        votes = votes.append_column("label", names.take(arrays.to_arrow(column)))
        votes = unanswered(votes, items, np.abs(counts).sum(axis=1) == 0)
        times = np.pad(counts[row, column], (0, len(votes) - len(row)), constant_values=1)
        order = np.argsort(arrays.to_numpy(votes["row"]), kind="stable")
        yield counted(votes.take(arrays.to_arrow(order)), times[order])
