"""Votes in the form that every method wants."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labelstore.arrays import to_arrow
from labelstore.kernels.grouping import distinct_pairs, totals
from labelstore.kernels.tally import Tally, tally
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.variation import imagined_votes
from labelstore.records import NONE, Codes, Floats, Labels, Mask, Votes

_FEWEST_IMAGINED = 5  # votes of an average annotator that everyone's record starts with
_MOST_IMAGINED = 1000
_CROWDED = 1000  # times the usual number of votes
_MOST_SAY = 10  # times that of an item with the usual number of votes


@dataclass(frozen=True)
class Answers:
    """The pairs of an annotator and a label that occur, sorted."""

    annotator: Codes
    label: Codes
    count: Floats
    """Of the votes on items that teach."""
    of_vote: Codes


@dataclass(frozen=True)
class Poll:
    """Votes renumbered so that every item has one and every unordered class is in use.

    Annotator 0 stands for all anonymous voters, and may vote on an item many times.
    """

    votes: Votes
    known: Codes
    items: Codes
    """Per item: its code in the task."""
    classes: Codes
    """Per class: its code in the task."""

    @classmethod
    def of(cls, votes: Votes, known: Codes) -> Poll:
        items = np.flatnonzero(np.diff(votes.offsets)).astype(np.int32)
        known = known[items]
        in_use = totals(votes.label, votes.n_classes) > 0
        in_use[known[known != NONE]] = True
        if votes.labels.ordered or in_use.sum() < 2:
            in_use[:] = True
        classes = np.flatnonzero(in_use).astype(np.int32)
        renumbered = np.append(np.cumsum(in_use) - 1, NONE).astype(np.int32)
        texts, keys = votes.labels.texts.take(to_arrow(classes)), votes.labels.keys[classes]
        if len(items) < votes.n_items:
            item = np.arange(len(items), dtype=np.int32).repeat(np.diff(votes.offsets)[items])
            votes = replace(votes, item=item, item_keys=votes.item_keys[items])
        votes = replace(
            votes,
            annotator=votes.annotator + 1,
            n_annotators=votes.n_annotators + 1,
            is_machine=None if votes.is_machine is None else np.append(False, votes.is_machine),
            label=votes.label if in_use.all() else renumbered[votes.label],
            labels=Labels(texts, keys, len(classes), votes.labels.ordered),
        )
        return cls(votes, renumbered[known], items, classes)

    @property
    def n_items(self) -> int:
        return len(self.items)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def cells(self) -> Tally:
        return tally(self.votes)

    @cached_property
    def teaches(self) -> Mask:
        """Per item: whether it says anything of its voters. A lone vote has nothing to check it.

        An item with vastly more votes than the others would pass for the crowd's usual accuracy.
        """
        size = np.diff(self.votes.offsets)
        teaches: Mask = ((size > 1) & (size <= _CROWDED * self.usual_votes)) | (self.known != NONE)
        return teaches

    @cached_property
    def usual_votes(self) -> float:
        """The median number of votes on the items with a second vote or a known answer."""
        size = np.diff(self.votes.offsets)
        size = size[(size > 1) | (self.known != NONE)]
        return float(np.median(size)) if len(size) else 1

    @cached_property
    def say(self) -> Floats:
        """Per item: its weight in figures about the whole crowd, which is limited.

        An item that everybody answered, such as a tutorial's, can hold most of a task's votes.
        """
        say: Floats = np.minimum(_MOST_SAY * self.usual_votes / np.diff(self.votes.offsets), 1)
        return say

    @cached_property
    def is_checked(self) -> Mask:
        """Per vote: whether its item has a known answer or, for a machine's, a person's vote."""
        votes = self.votes
        is_checked: Mask = (self.known != NONE)[votes.item]
        if votes.is_machine is not None:
            by_machine = votes.is_machine[votes.annotator]
            has_person = totals(votes.item[~by_machine], self.n_items) > 0
            is_checked |= by_machine & has_person[votes.item]
        return is_checked

    @cached_property
    def answers(self) -> Answers:
        who, said, of_vote = distinct_pairs(self.votes.annotator, self.votes.label, self.n_classes)
        count = totals(of_vote, len(said), self.teaches[self.votes.item])
        return Answers(who, said, count, of_vote)

    @cached_property
    def n_votes(self) -> Floats:
        """Per annotator: their votes on items that teach."""
        return totals(self.answers.annotator, self.votes.n_annotators, self.answers.count)

    @cached_property
    def start(self) -> Floats:
        """Per cell: its share of the votes, where those who match known answers weigh more."""
        votes = self.votes
        tested = votes.select((self.known != NONE)[votes.item])
        n_right = totals(
            tested.annotator, votes.n_annotators, tested.label == self.known[tested.item]
        )
        accuracy = _smoothed(
            n_right, totals(tested.annotator, votes.n_annotators), _FEWEST_IMAGINED
        )
        return self.shares(accuracy / (1 - accuracy))

    @cached_property
    def start_sizes(self) -> Floats:
        """Per class: its number of items by their shares, plus one."""
        return totals(self.cells.label, self.n_classes, self.start) + 1

    def shares(self, weight: Floats) -> Floats:
        """Per cell: its share of the item's votes, given each annotator's weight."""
        cells = self.cells
        shares = totals(
            cells.cell, len(cells.item), weight.astype(np.float32)[self.votes.annotator]
        )
        shares /= self.per_item(shares)[cells.item]
        return shares.astype(np.float32)

    def per_item(self, per_cell: Floats) -> Floats:
        return totals(self.cells.item, self.n_items, per_cell)

    def pinned(self, per_cell: Floats) -> Floats:
        """Probabilities of the cells, with known answers in place of estimates."""
        known = self.known[self.cells.item]
        return np.where(known == NONE, per_cell, known == self.cells.label)

    def n_right(self, per_cell: Floats) -> Floats:
        """Per answer: how many of its count are right, under these probabilities."""
        taught = (self.pinned(per_cell) * self.teaches[self.cells.item]).astype(np.float32)
        return totals(self.answers.of_vote, len(self.answers.label), taught[self.cells.cell])

    def prior(self, per_cell: Floats) -> Floats:
        """The classes' shares under these probabilities."""
        sizes = totals(self.cells.label, self.n_classes, self.pinned(per_cell)) + 1
        shares: Floats = sizes / sizes.sum()
        return shares

    def beliefs(self, per_cell: Floats) -> Beliefs:
        """From probabilities of the classes that were voted for."""
        n_right = totals(self.answers.annotator, self.votes.n_annotators, self.n_right(per_cell))
        prior = self.prior(per_cell)
        weight = self.informedness(n_right, prior)
        return Beliefs(self.cells.item, self.cells.label, per_cell, prior, weight)

    def informedness(self, n_right: Floats, prior: Floats, most_imagined: float = np.inf) -> Floats:
        """Per annotator: how far they beat their own answers shuffled; 0 is chance, 1 perfect."""
        lucky = totals(
            self.answers.annotator, len(n_right), self.answers.count * prior[self.answers.label]
        )
        gain, room = n_right - lucky, self.n_votes * (1 - (prior * prior).sum())
        n_imagined = max(min(self.n_imagined, most_imagined), _FEWEST_IMAGINED)
        return np.minimum(_smoothed(gain, room, n_imagined), 1)

    def smoothed(self, hits: Floats, tries: Floats) -> Floats:
        """Per annotator: a rate, drawn toward everyone's as far as their skills are alike."""
        return _smoothed(hits, tries, self.n_imagined)

    @cached_property
    def n_imagined(self) -> float:
        """Votes of an average annotator that everyone's accuracy starts with."""
        cells = self.cells
        taught = (cells.count * self.teaches[cells.item]).astype(np.float32)
        belief = self.pinned(self.start**2 / self.per_item(self.start**2)[cells.item])
        met = totals(cells.label, self.n_classes, belief * self.per_item(taught)[cells.item])
        accuracy = totals(cells.label, self.n_classes, belief * taught) / np.maximum(met, 1)
        surprise = belief - self.per_item(belief * accuracy[cells.label])[cells.item]
        surprise *= self.teaches[cells.item]
        n_votes = max(float(self.n_votes.sum()), 1)
        imagined = imagined_votes(
            totals(self.votes.annotator, self.votes.n_annotators, surprise[cells.cell])[:, None],
            self.n_votes,
            variance=float(met @ (accuracy * (1 - accuracy))) / n_votes,
            information=float(taught @ surprise**2) / n_votes,
        )
        return min(max(imagined, _FEWEST_IMAGINED), _MOST_IMAGINED)


def _smoothed(hits: Floats, tries: Floats, n_imagined: float) -> Floats:
    usual = (hits.sum() + 1) / (tries.sum() + 2)
    rate: Floats = (hits + n_imagined * usual) / (tries + n_imagined)
    return rate
