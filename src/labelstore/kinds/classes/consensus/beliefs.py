"""A distribution over the classes for every item, kept sparse."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from labelstore.kernels.compiled import Piece, in_threads
from labelstore.kernels.grouping import ranges, ratio, totals
from labelstore.kernels.tally import leaders
from labelstore.records import NONE, Codes, Consensus, Floats, Offsets, Votes

NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Beliefs:
    """Cells of (item, label, probability), sorted by item. An item without votes has none.

    The probability that an item's cells leave over is shared among the other classes in proportion
    to the prior.
    """

    item: Codes
    label: Codes
    probability: Floats
    prior: Floats
    """Per class: its probability before any vote, above 0."""
    weight: Floats
    """Per annotator: how much their vote weighs, on any scale."""

    @staticmethod
    def joined(work: Callable[[Piece], Beliefs], shards: list[Piece]) -> Beliefs:
        """Run `work` on consecutive shards of items in threads, and join the results."""
        parts = in_threads(work, shards)
        return replace(
            parts[0],
            item=np.concatenate([part.item for part in parts]),
            label=np.concatenate([part.label for part in parts]),
            probability=np.concatenate([part.probability for part in parts]),
        )

    def between(self, items: slice) -> Beliefs:
        """The beliefs about a range of items, renumbered from 0."""
        held = slice(*self.item.searchsorted(np.array([items.start, items.stop], np.int32)))
        item = self.item[held] - items.start
        return replace(self, item=item, label=self.label[held], probability=self.probability[held])

    def consensus(self, votes: Votes) -> Consensus:
        winner, is_tie = leaders(votes, self.item, self.label, self.probability)
        voted = winner != NONE
        label, confidence = np.full(votes.n_items, NONE, np.int32), np.full(votes.n_items, np.nan)
        label[voted] = self.label[winner[voted]]
        confidence[voted] = self.probability[winner[voted]]
        return Consensus(label, confidence, is_tie, relative_weight(votes, self.weight))

    def posterior(self, items: NDArray[np.integer]) -> Floats:
        """float32 [row, class] for these items; the prior for one without votes."""
        row, cell = cells_of(items, self.item)
        label, probability = self.label[cell], self.probability[cell]
        left = np.maximum(1 - totals(row, len(items), probability), NEGLIGIBLE)
        unlisted = np.maximum(1 - totals(row, len(items), self.prior[label]), NEGLIGIBLE)
        posterior: Floats = np.outer(
            (left / unlisted).astype(np.float32), self.prior.astype(np.float32)
        )
        posterior[row, label] = np.maximum(probability, NEGLIGIBLE * self.prior[label])
        posterior /= posterior.sum(axis=1, keepdims=True)
        return posterior

    def log_likelihood(self, items: NDArray[np.integer], doubt: Floats | float = 0) -> Floats:
        """log P(the item's votes | class) as float32 [row, class], up to a constant in each row.

        `doubt` is, per item, the probability that its votes carry no information.
        """
        prior = self.prior.astype(np.float32)
        logs: Floats = np.log(doubted(self.posterior(items), prior, doubt) / prior)
        return logs


def doubted(posterior: Floats, prior: Floats, doubt: Floats | float) -> Floats:
    """Each row mixed with the prior, which gets the weight `doubt`."""
    share = np.reshape(doubt, (-1, 1)).astype(np.float32)
    mixed: Floats = (1 - share) * posterior + share * prior
    return mixed


def cells_of(items: NDArray[np.integer], cell_item: Codes) -> tuple[Offsets, Offsets]:
    """For each cell of these items: the item's position among them, and the cell."""
    codes = items.astype(np.int32)  # or all the cells would be widened to match
    start, stop = cell_item.searchsorted(codes), cell_item.searchsorted(codes, "right")
    return np.arange(len(items)).repeat(stop - start), ranges(start, stop - start)


def relative_weight(votes: Votes, weight: Floats) -> Floats:
    """Scaled so that the mean vote weighs 1."""
    n_votes = totals(votes.annotator, votes.n_annotators + 1)[:-1]
    typical = ratio((np.abs(weight) * n_votes).sum(), n_votes.sum())
    return weight / typical if typical > 0 else np.ones(votes.n_annotators)
