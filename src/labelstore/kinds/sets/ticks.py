"""Multi-label votes as ticks, as yes-or-no answers, and by Jaccard similarity."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_numpy
from labelstore.kernels.compiled import kernel
from labelstore.kernels.grouping import Integers, distinct_pairs, ranges, totals
from labelstore.records import Codes, Floats, Labels, Mask, Offsets, Votes


@dataclass(frozen=True)
class Members:
    """Set s holds the classes from offsets[s] up to offsets[s + 1]."""

    offsets: Offsets
    classes: Codes
    n_classes: int

    @classmethod
    def of(cls, labels: Labels) -> Members:
        lists: pa.ListArray = labels.members
        offsets, classes = to_numpy(lists.offsets), to_numpy(lists.values)
        return cls(offsets.astype(np.int64), classes.astype(np.int32), labels.n_classes)

    def expand(self, sets: Integers) -> tuple[Offsets, Codes]:
        """For each class of each set: the set's position among these, and the class."""
        sizes = np.diff(self.offsets)[sets]
        return np.arange(len(sets)).repeat(sizes), self.classes[ranges(self.offsets[sets], sizes)]

    def similarity(
        self, sets: Codes, start: Offsets, stop: Offsets, others: Codes, weight: Floats
    ) -> Floats:
        """For each set, its weighted sum of Jaccard indices with others[start:stop].

        Two empty sets are identical.
        """
        sums, held = np.zeros(len(sets)), np.zeros(self.n_classes, np.int32)
        _jaccard(self.offsets, self.classes, sets, start, stop, others, weight, held, sums)
        return sums


@kernel
def _jaccard(
    offsets: Offsets,
    classes: Codes,
    sets: Codes,
    start: Offsets,
    stop: Offsets,
    others: Codes,
    weight: Floats,
    held: Codes,
    sums: Floats,
) -> None:
    for i in range(len(sets)):
        first, last = offsets[sets[i]], offsets[sets[i] + 1]
        for member in range(first, last):
            held[classes[member]] = 1
        for j in range(start[i], stop[i]):
            shared, either = 0, last - first
            for member in range(offsets[others[j]], offsets[others[j] + 1]):
                shared += held[classes[member]]
                either += 1 - held[classes[member]]
            sums[i] += weight[j] * (shared / either if either else 1.0)
        for member in range(first, last):
            held[classes[member]] = 0


@dataclass(frozen=True)
class TickTally:
    """A cell for each class that anyone ticked on an item, sorted by item and class."""

    item: Codes
    label: Codes
    count: Codes
    vote: Offsets
    """Per tick: the vote that holds it."""
    cell: Codes
    """Per tick: the cell it falls in."""

    @classmethod
    def of(cls, votes: Votes, members: Members) -> TickTally:
        vote, ticked = members.expand(votes.label)
        item, label, cell = distinct_pairs(votes.item[vote], ticked, votes.n_classes)
        return cls(item, label, totals(cell, len(item)).astype(np.int32), vote, cell)

    def answers(self, votes: Votes) -> tuple[Codes, Offsets, Mask]:
        """For each cell and each vote on its item: the cell, the vote, and whether it ticked."""
        first, size = votes.offsets[self.item], np.diff(votes.offsets)[self.item]
        ticked = np.zeros(size.sum(), bool)
        ticked[(np.cumsum(size) - size - first)[self.cell] + self.vote] = True
        return np.arange(len(size), dtype=np.int32).repeat(size), ranges(first, size), ticked
