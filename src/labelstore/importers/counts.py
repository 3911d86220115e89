"""Vote counts: a row for each item and a column for each class. The votes are anonymous."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore import arrays
from labelstore.importers import cells
from labelstore.importers.names import shown
from labelstore.importers.tables import Table

MAX_COUNT = 1_000_000
WHOLE_NUMBER = r"^\s*\d{1,15}(\.0*)?\s*$"
_BATCH_VOTES = 1_000_000


def vote_counts(table: Table, batch: pa.Table, name: str) -> NDArray[np.int64]:
    """A column of counts: 0 for a blank, and -1 in a row that was set aside."""
    texts = table.text(batch, name)
    is_number = cells.matches(texts, WHOLE_NUMBER)
    numbers = pc.utf8_trim_whitespace(texts.filter(arrays.to_arrow(is_number)))
    counts = np.where(cells.is_blank(texts), 0, -1)
    counts[is_number] = arrays.to_numpy(numbers.cast(pa.float64()))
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
