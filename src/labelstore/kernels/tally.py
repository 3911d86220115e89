"""Counting each item's votes by label, and finding the label that leads."""

from dataclasses import dataclass

import numpy as np

from labelstore.kernels.compiled import kernel
from labelstore.kernels.grouping import offsets_of
from labelstore.kernels.hashing import pair_keys
from labelstore.records import NONE, Codes, Floats, Mask, Offsets, Votes

TIE = 1e-6
"""Scores this close are equal."""


@dataclass(frozen=True)
class Tally:
    """A cell for each label that an item was given, sorted by item."""

    item: Codes
    label: Codes
    count: Codes
    cell: Codes
    """Per vote: the cell it falls in."""


def tally(votes: Votes) -> Tally:
    item, label, count, cell = (np.zeros(len(votes), np.int32) for _ in range(4))
    latest = np.full(len(votes.labels), NONE, np.int32)
    n_cells = _count(votes.offsets, votes.label.copy(), latest, item, label, count, cell)
    return Tally(item[:n_cells], label[:n_cells], count[:n_cells], cell)


@kernel
def _count(
    offsets: Offsets,
    given: Codes,
    latest: Codes,
    item: Codes,
    label: Codes,
    count: Codes,
    cell: Codes,
) -> int:
    n_cells = 0
    for i in range(len(offsets) - 1):
        first = n_cells
        for vote in range(offsets[i], offsets[i + 1]):
            if latest[given[vote]] < first:
                latest[given[vote]] = n_cells
                item[n_cells] = i
                label[n_cells] = given[vote]
                n_cells += 1
            cell[vote] = latest[given[vote]]
            count[cell[vote]] += 1
    return n_cells


def leaders(votes: Votes, item: Codes, label: Codes, score: Floats) -> tuple[Offsets, Mask]:
    """Per item, the cell with the top score (NONE without cells), and whether it was a tie.

    Cells are sorted by item. A tie goes to the label with the highest fixed hash.
    """
    top = np.full(votes.n_items, -np.inf, score.dtype)
    np.maximum.at(top, item, score)
    leading = np.flatnonzero(score >= top[item] - TIE)
    is_tie = np.diff(offsets_of(item[leading], votes.n_items)) > 1
    winner = np.full(votes.n_items, NONE)
    winner[item[leading]] = leading

    tied = leading[is_tie[item[leading]]]
    keys = pair_keys(votes.item_keys[item[tied]], votes.labels.keys[label[tied]])
    highest = np.zeros(votes.n_items, np.uint64)
    np.maximum.at(highest, item[tied], keys)
    won = tied[keys == highest[item[tied]]]
    winner[item[won]] = won
    return winner, is_tie
