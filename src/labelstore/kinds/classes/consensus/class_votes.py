"""Class votes as a method receives them, with the sums that most methods need."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labelstore.arrays import to_arrow
from labelstore.errors import InputError
from labelstore.kernels.grouping import distinct_pairs, totals
from labelstore.kernels.tally import Tally, tally
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.variation import pseudo_votes
from labelstore.records import NONE, Codes, Floats, Labels, Mask, Votes

_FEWEST_PSEUDO_VOTES = 5  # pseudo-votes by an average annotator, added to everyone's votes
_MOST_PSEUDO_VOTES = 1000
_CROWDED = 1000  # times the usual number of votes
_MOST_INFLUENCE = 10  # times that of an item with the usual number of votes


@dataclass(frozen=True)
class Responses:
    """The distinct (annotator, label) pairs that occur, sorted. Each is called a response."""

    annotator: Codes
    label: Codes
    count: Floats
    """The number of such votes on informative items."""
    of_vote: Codes
    """Per vote: the index of its response."""


@dataclass(frozen=True, kw_only=True)
class ClassVotes(Votes):
    """Votes renumbered so that every item has a vote and every unordered class is in use.

    Annotator 0 stands for all anonymous votes, and may vote on an item many times. A "cell" is a
    class that was voted for on an item; `cells` lists them.
    """

    known: Codes
    """Per item: its gold class, or NONE."""
    task_item: Codes
    """Per item: its code before renumbering."""
    task_class: Codes
    """Per class: its code before renumbering."""

    @classmethod
    def of(cls, votes: Votes, known: Codes) -> ClassVotes:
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
        return cls(
            item=votes.item,
            annotator=votes.annotator + 1,
            label=votes.label if in_use.all() else renumbered[votes.label],
            item_keys=votes.item_keys,
            n_annotators=votes.n_annotators + 1,
            labels=Labels(texts, keys, len(classes), votes.labels.ordered),
            is_machine=None if votes.is_machine is None else np.append(False, votes.is_machine),
            known=renumbered[known],
            task_item=items,
            task_class=classes,
        )

    @cached_property
    def cells(self) -> Tally:
        return tally(self)

    @cached_property
    def is_informative(self) -> Mask:
        """Per item: whether it is used to estimate skill, which takes gold or a second vote.

        An item with vastly more votes than usual is left out, since it would dominate the estimate.
        """
        size = np.diff(self.offsets)
        compared = (size > 1) & (size <= _CROWDED * self.usual_votes)
        informative: Mask = compared | (self.known != NONE)
        return informative

    @cached_property
    def usual_votes(self) -> float:
        """The median number of votes on the items that have gold or a second vote."""
        size = np.diff(self.offsets)
        size = size[(size > 1) | (self.known != NONE)]
        return float(np.median(size)) if len(size) else 1

    @cached_property
    def influence(self) -> Floats:
        """Per item: the weight of its votes in estimates that pool all annotators; at most 1.

        An item that everybody answered, such as a tutorial's, could otherwise outweigh the rest.
        """
        most: Floats = _MOST_INFLUENCE * self.usual_votes / np.diff(self.offsets)
        return np.minimum(most, 1)

    @cached_property
    def is_checked(self) -> Mask:
        """Per vote: whether its item has gold or, for a machine's vote, a person's vote."""
        is_checked: Mask = (self.known != NONE)[self.item]
        if self.is_machine is not None:
            by_machine = self.is_machine[self.annotator]
            has_person = totals(self.item[~by_machine], self.n_items) > 0
            is_checked |= by_machine & has_person[self.item]
        return is_checked

    @cached_property
    def responses(self) -> Responses:
        who, said, of_vote = distinct_pairs(self.annotator, self.label, self.n_classes)
        count = totals(of_vote, len(said), self.is_informative[self.item])
        return Responses(who, said, count, of_vote)

    @cached_property
    def n_votes(self) -> Floats:
        """Per annotator: the number of their votes on informative items."""
        return totals(self.responses.annotator, self.n_annotators, self.responses.count)

    @cached_property
    def start(self) -> Floats:
        """Per cell: its share of the votes, weighted by accuracy on gold. Fits start from it."""
        tested = self.select((self.known != NONE)[self.item])
        who, size = tested.annotator, self.n_annotators
        n_right = totals(who, size, tested.label == self.known[tested.item])
        accuracy = _smoothed(n_right, totals(who, size), _FEWEST_PSEUDO_VOTES)
        return self.shares(accuracy / (1 - accuracy))

    @cached_property
    def start_sizes(self) -> Floats:
        """Per class: its expected number of items under `start`, plus one."""
        return totals(self.cells.label, self.n_classes, self.start) + 1

    def shares(self, weight: Floats) -> Floats:
        """Per cell: its share of the item's votes, given each annotator's weight."""
        cells = self.cells
        shares = totals(cells.cell, len(cells.item), weight.astype(np.float32)[self.annotator])
        shares /= self.per_item(shares)[cells.item]
        return shares.astype(np.float32)

    def per_item(self, per_cell: Floats) -> Floats:
        return totals(self.cells.item, self.n_items, per_cell)

    def pinned(self, per_cell: Floats) -> Floats:
        """Probabilities of the cells, set to 1 or 0 on the items that have gold."""
        known = self.known[self.cells.item]
        return np.where(known == NONE, per_cell, known == self.cells.label)

    def n_right(self, per_cell: Floats) -> Floats:
        """Per response: the expected number of its votes that are right."""
        counted = (self.pinned(per_cell) * self.is_informative[self.cells.item]).astype(np.float32)
        return totals(self.responses.of_vote, len(self.responses.label), counted[self.cells.cell])

    def prior(self, per_cell: Floats) -> Floats:
        """The classes' shares under these probabilities."""
        sizes = totals(self.cells.label, self.n_classes, self.pinned(per_cell)) + 1
        shares: Floats = sizes / sizes.sum()
        return shares

    def beliefs(self, per_cell: Floats) -> Beliefs:
        """A method's result, from a probability for each cell. Weights are informedness."""
        n_right = totals(self.responses.annotator, self.n_annotators, self.n_right(per_cell))
        prior = self.prior(per_cell)
        weight = self.informedness(n_right, prior)
        return Beliefs(self.cells.item, self.cells.label, per_cell, prior, weight)

    def beliefs_from_matrix(self, probability: Floats) -> Beliefs:
        """A method's result, from probabilities as [item, class].

        Classes that nobody voted for on an item are dropped, and the rest are scaled to sum to 1.
        """
        shape = (self.n_items, self.n_classes)
        if probability.shape != shape or not ((probability >= 0).all() and probability.any()):
            raise InputError(
                f"The consensus method must give a matrix of {shape[0]:,} items by {shape[1]:,} "
                "classes, whose weights are not negative, NaN or all zero. Correct the method."
            )
        voted = probability[self.cells.item, self.cells.label] + 1e-300
        return self.beliefs(voted / self.per_item(voted)[self.cells.item])

    def informedness(self, n_right: Floats, prior: Floats, most_pseudo: float = np.inf) -> Floats:
        """Per annotator: accuracy corrected for chance, so that 0 is guessing and 1 is perfect."""
        responses = self.responses
        lucky = totals(responses.annotator, len(n_right), responses.count * prior[responses.label])
        gain, room = n_right - lucky, self.n_votes * (1 - (prior * prior).sum())
        n_pseudo = max(min(self.n_pseudo, most_pseudo), _FEWEST_PSEUDO_VOTES)
        return np.minimum(_smoothed(gain, room, n_pseudo), 1)

    def smoothed(self, hits: Floats, tries: Floats) -> Floats:
        """Per annotator: a rate, shrunk toward the overall rate by `n_pseudo` pseudo-votes."""
        return _smoothed(hits, tries, self.n_pseudo)

    @cached_property
    def n_pseudo(self) -> float:
        """The pseudo-votes added to each annotator's. There are more if their skills are alike."""
        cells = self.cells
        counted = (cells.count * self.is_informative[cells.item]).astype(np.float32)
        belief = self.pinned(self.start**2 / self.per_item(self.start**2)[cells.item])
        met = totals(cells.label, self.n_classes, belief * self.per_item(counted)[cells.item])
        accuracy = totals(cells.label, self.n_classes, belief * counted) / np.maximum(met, 1)
        surprise = belief - self.per_item(belief * accuracy[cells.label])[cells.item]
        surprise *= self.is_informative[cells.item]
        n_votes = max(float(self.n_votes.sum()), 1)
        pseudo = pseudo_votes(
            totals(self.annotator, self.n_annotators, surprise[cells.cell])[:, None],
            self.n_votes,
            variance=float(met @ (accuracy * (1 - accuracy))) / n_votes,
            information=float(counted @ surprise**2) / n_votes,
        )
        return min(max(pseudo, _FEWEST_PSEUDO_VOTES), _MOST_PSEUDO_VOTES)


def _smoothed(hits: Floats, tries: Floats, n_pseudo: float) -> Floats:
    usual = (hits.sum() + 1) / (tries.sum() + 2)
    rate: Floats = (hits + n_pseudo * usual) / (tries + n_pseudo)
    return rate
