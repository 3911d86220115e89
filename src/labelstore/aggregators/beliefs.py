"""A distribution over the classes for every item, kept sparse."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labelstore.kernels.grouping import offsets_of, ranges, ratio, totals
from labelstore.kernels.tally import leaders
from labelstore.records import NONE, Codes, Consensus, Floats, Votes

NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Beliefs:
    """Cells of (item, label, probability), sorted by item; an item without votes has none.

    What an item's cells leave of 1 belongs to the other classes, in proportion to the prior.
    """

    item: Codes
    label: Codes
    probability: Floats
    prior: Floats
    """Per class: its probability before any vote, above 0."""
    weight: Floats
    """Per annotator: how much their vote weighs, on any scale."""

    def consensus(self, votes: Votes) -> Consensus:
        winner, is_tie = leaders(votes, self.item, self.label, self.probability)
        voted = winner != NONE
        label, confidence = np.full(votes.n_items, NONE, np.int32), np.full(votes.n_items, np.nan)
        label[voted] = self.label[winner[voted]]
        confidence[voted] = self.probability[winner[voted]]
        return Consensus(label, confidence, is_tie, relative_weight(votes, self.weight))

    def posterior(self, items: NDArray[np.integer]) -> Floats:
        """float32 [row, class] for these items; the prior for one without votes."""
        offsets = offsets_of(self.item, max(items.max(initial=0), self.item.max(initial=0)) + 1)
        n_cells = offsets[items + 1] - offsets[items]
        row, cell = np.arange(len(items)).repeat(n_cells), ranges(offsets[items], n_cells)
        label, probability = self.label[cell], self.probability[cell]
        left = np.maximum(1 - totals(row, len(items), probability), NEGLIGIBLE)
        unlisted = np.maximum(1 - totals(row, len(items), self.prior[label]), NEGLIGIBLE)
        posterior = np.outer((left / unlisted).astype(np.float32), self.prior.astype(np.float32))
        posterior[row, label] = np.maximum(probability, NEGLIGIBLE * self.prior[label])
        return posterior / posterior.sum(axis=1, keepdims=True)

    def log_likelihood(self, items: NDArray[np.integer]) -> Floats:
        """log P(the item's votes | class) as float32 [row, class], up to a constant in each row."""
        return np.log(self.posterior(items) / self.prior.astype(np.float32))


def relative_weight(votes: Votes, weight: Floats) -> Floats:
    """Scaled so that the mean vote weighs 1."""
    n_votes = totals(votes.annotator, votes.n_annotators + 1)[:-1]
    typical = ratio((np.abs(weight) * n_votes).sum(), n_votes.sum())
    return weight / typical if typical > 0 else np.ones(votes.n_annotators)
