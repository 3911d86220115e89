"""Multi-label votes on a pool of classes, as class votes on yes-or-no questions."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from labelstore.arrays import to_strings
from labelstore.kernels.grouping import ranges, totals
from labelstore.kernels.hashing import pair_keys, text_keys
from labelstore.kinds.sets.ticks import Members, TickTally
from labelstore.records import NONE, Codes, Keys, Labels, Mask, Offsets, Votes

_MOST_UNTICKED = 2  # questions per item; with only one, false ticks would seem too common


@dataclass(frozen=True)
class PoolQuestions:
    """One question for each of `cells`, then one for each of `items`. 0 is no and 1 is yes."""

    votes: Votes
    ticks: TickTally
    in_pool: Mask
    """Per class."""
    cells: Offsets
    """The cells of `ticks` whose class is in the pool."""
    items: Offsets
    """Each stands for a class of the pool that nobody ticked on that item."""

    @classmethod
    def of(cls, votes: Votes, ticks: TickTally, in_pool: Mask) -> PoolQuestions:
        cells = np.flatnonzero(in_pool[ticks.label])
        n_unticked = in_pool.sum() - totals(ticks.item[cells], votes.n_items).astype(int)
        n_asked = np.minimum(n_unticked, _MOST_UNTICKED) * (np.diff(votes.offsets) > 0)
        items = np.arange(votes.n_items).repeat(n_asked)
        return cls(votes, ticks, in_pool, cells, items)

    def as_votes(self, answers: tuple[Codes, Offsets, Mask]) -> Votes:
        """The questions as a two-class task. `answers` comes from `TickTally.answers`."""
        votes, (cell, vote, ticked) = self.votes, answers
        of_cell = np.full(len(self.ticks.item), NONE, np.int32)
        of_cell[self.cells] = np.arange(len(self.cells))
        on_cell, size = of_cell[cell] != NONE, np.diff(votes.offsets)[self.items]
        of_item = len(self.cells) + np.arange(len(self.items), dtype=np.int32).repeat(size)
        cast = np.append(vote[on_cell], ranges(votes.offsets[self.items], size))
        texts = to_strings(["no", "yes"])
        return replace(
            votes,
            item=np.append(of_cell[cell[on_cell]], of_item),
            annotator=votes.annotator[cast],
            label=np.append(ticked[on_cell], np.zeros(len(of_item), np.int32)),
            item_keys=np.append(
                cell_keys(votes, self.ticks)[self.cells], votes.item_keys[self.items]
            ),
            labels=Labels(texts, text_keys(texts), 2),
        )

    def known_answers(self, members: Members, known: Codes) -> Codes:
        """Per question, from each item's known set or NONE."""
        n_classes, item = self.votes.n_classes, self.ticks.item[self.cells]
        items = np.flatnonzero(known != NONE)
        position, label = members.expand(known[items])
        true_cells = (items[position] * n_classes + label)[self.in_pool[label]]
        cells = item.astype(np.int64) * n_classes + self.ticks.label[self.cells]
        missed_on = true_cells[~np.isin(true_cells, cells[known[item] != NONE])] // n_classes
        is_first = np.diff(self.items, prepend=NONE) > 0
        answers = np.append(np.isin(cells, true_cells), np.isin(self.items, missed_on) & is_first)
        return np.where(known[np.append(item, self.items)] == NONE, NONE, answers).astype(np.int32)


def cell_keys(votes: Votes, ticks: TickTally) -> Keys:
    return pair_keys(votes.item_keys[ticks.item], votes.labels.keys[ticks.label])
