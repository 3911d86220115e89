"""Vote counts: a row for each item and a column for each class. The votes are anonymous."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore import arrays
from labelstore.importers import cells
from labelstore.importers.batches import reading, unanswered
from labelstore.importers.layout import Layout
from labelstore.importers.names import listed, shown
from labelstore.importers.reading import Reading, ReadOptions
from labelstore.importers.tables import Table

MAX_COUNT = 1_000_000
_BATCH_VOTES = 1_000_000


def read(layout: Layout, options: ReadOptions, remembered: Mapping[str, str]) -> Reading:
    table, classes = layout.table, layout.classes
    if not classes:
        raise table.error("no column holds counts of votes. Check the file, or drop --format.")
    if options.kind in ("multilabel", "text"):
        raise table.error(f"counts cannot make up {options.kind} votes. Import it as classes.")
    mapping = layout.mapping("counts", list(classes))
    table.note(f"The columns {listed(classes)} are read as counts of anonymous votes.")
    return reading(table, options, mapping, None, _batches(layout, mapping))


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


def expanded(votes: pa.Table, counts: NDArray[np.int64]) -> Iterator[pa.Table]:
    """Each row as often as its count says, in batches of bounded size."""
    ends = counts.clip(0).cumsum()
    total = int(ends[-1]) if len(ends) else 0
    for start in range(0, total, _BATCH_VOTES):
        places = np.arange(start, min(start + _BATCH_VOTES, total))
        yield votes.take(arrays.to_arrow(ends.searchsorted(places, side="right")))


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
        yield from expanded(votes.take(arrays.to_arrow(order)), times[order])
