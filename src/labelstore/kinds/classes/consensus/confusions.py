"""Annotators' confusion matrices, shrunk toward a pooled matrix of all annotators.

The pooled matrix, or "anchor", is computed once from the vote shares. If it were refitted in every
round, a class could drift until it stood for the items that are merely hard.
"""

from dataclasses import replace
from functools import partial
from math import comb

import numpy as np

from labelstore.kernels.grouping import offsets_of, totals
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.classes.consensus.kernels import shrink
from labelstore.kinds.classes.consensus.matrices import Fit, alternate, n_right, summed
from labelstore.kinds.classes.consensus.shards import (
    ClassShard,
    ExpectedCounts,
    Parameters,
    Shards,
    flat,
)
from labelstore.kinds.classes.consensus.variation import pseudo_votes
from labelstore.records import Floats

SMOOTHING = 2.0
"""Pseudo-votes for each cell of an annotator's matrix."""
_MOST_SMOOTHING = 250
_AGREEMENT_WORTH = 50
"""Annotators may agree because they share an error.

So any number of unchecked votes is worth at most this many checked ones, as evidence of an
annotator's accuracy on a class.
"""


def plain(votes: ClassVotes, smoothing: float = SMOOTHING, rounds: int | None = None) -> Fit:
    """Dawid and Skene's model, in which annotators err independently given the class.

    The smoothing is raised if annotators use the labels in similar proportions.
    """
    shards = Shards.of(votes, 1, checked_apart=True)
    counts = shards.count(partial(_squared_shares, votes.n_classes), limit_influence=True)
    return fit(votes, shards, counts, max(smoothing, _smoothing_by_habits(votes, counts)), rounds)


def unanchored(first: Fit, rounds: int) -> Fit:
    """Continue a plain fit, and refit the pooled matrix too.

    Vote shares count many false alarms as a rare class, and so does a fit anchored to them.
    """
    counts = first.shards.count(first.parameters, limit_influence=True)
    return fit(first.votes, first.shards, counts, first.smoothing, rounds, anchored=False)


def by_difficulty(first: Fit, n_levels: int, rounds: int) -> Fit:
    """Refit with a matrix for each annotator at each of several levels of difficulty.

    Shared errors are then explained by a hard item and not by another class. So that no class
    absorbs the hard items, its share stays between those of the first fit and of the votes.
    """
    votes = first.votes
    shares = np.sort([first.prior, votes.start_sizes / votes.start_sizes.sum()], axis=0)
    shards = Shards.of(votes, n_levels, checked_apart=True)
    counts = shards.count(partial(_split_shares, votes.n_classes, n_levels), limit_influence=True)
    return fit(votes, shards, counts, first.smoothing, rounds, share_bounds=(shares[0], shares[1]))


def fit(
    votes: ClassVotes,
    shards: Shards,
    counts: ExpectedCounts,
    smoothing: float,
    rounds: int | None,
    *,
    share_bounds: tuple[Floats | float, Floats | float] = (0, 1),
    anchored: bool = True,
) -> Fit:
    """The anchor is the pooled matrix under the starting `counts`."""
    anchor = _crowd_matrix(votes, _pooled(votes, _evidence(votes, counts)))

    def estimate(counts: ExpectedCounts) -> Parameters:
        counted, typical = _evidence(votes, counts), anchor
        if not anchored:
            typical = _pooled(votes, counted) + _AGREEMENT_WORTH * anchor
        elif len(counts.items) > 1:  # levels may differ, but must average to the anchor
            pooled = _pooled(votes, counted)
            crowd = _crowd_matrix(votes, pooled)
            typical = (pooled + crowd) * anchor / crowd
        sizes = counts.items + min(smoothing, 0.5)
        shares = np.clip(sizes.sum(axis=0) / sizes.sum(), *share_bounds)
        likelihood = _likelihood(votes, counted, typical / typical.sum(axis=0), smoothing)
        return Parameters(likelihood, np.outer(sizes.sum(axis=1), shares))

    found = replace(alternate(votes, shards, counts, estimate, rounds), smoothing=smoothing)
    if found.counts.checked is None:
        return found
    # Undo the extra weight of checked votes, since callers expect true numbers of votes.
    counted = _evidence(votes, found.counts)
    counted *= (votes.responses.count / np.maximum(counted.sum(axis=(1, 2)), 1e-30))[:, None, None]
    return replace(found, counts=ExpectedCounts(counted, None, found.counts.items))


def _squared_shares(n_classes: int, shard: ClassShard) -> Floats:
    """Squared, since in plain shares stray votes would outweigh the true items of a rare class."""
    squares = np.square(shard.shares(n_classes))
    squares /= squares.sum(axis=2, keepdims=True)
    return squares


def _split_shares(n_classes: int, n_levels: int, shard: ClassShard) -> Floats:
    """An item starts at level m with the binomial probability that m further votes disagree."""
    share, draws = shard.shares(n_classes), n_levels - 1
    dissent = 1 - share + 1e-30
    levels = [comb(draws, m) * share ** (n_levels - m) * dissent**m for m in range(n_levels)]
    return np.hstack(levels)


def _smoothing_by_habits(votes: ClassVotes, counts: ExpectedCounts) -> float:
    """Pseudo-votes per cell, from how much annotators differ in how often they give each label."""
    responses, n_classes = votes.responses, votes.n_classes
    counted = counts.votes if counts.checked is None else counts.votes + counts.checked
    crowd = _crowd_matrix(votes, _pooled(votes, counted))[:, 0]
    met = summed(counted, responses.annotator, votes.n_annotators)[:, 0]
    surprise = -met @ crowd.T
    surprise[responses.annotator, responses.label] += counted.sum(axis=(1, 2))
    variance = met.sum(axis=0) @ (1 - np.square(crowd).sum(axis=0)) / max(met.sum(), 1)
    # Label frequencies show only part of how matrices differ, since rows can cancel out.
    per_cell = pseudo_votes(surprise, met.sum(axis=1), variance, variance) / n_classes**2
    return min(per_cell, _MOST_SMOOTHING)


def _evidence(votes: ClassVotes, counts: ExpectedCounts) -> Floats:
    """Counts in which an annotator's checked votes are weighted up to balance the unchecked."""
    if counts.checked is None:
        return counts.votes
    who = votes.responses.annotator
    unchecked = summed(counts.votes, who, votes.n_annotators).sum(axis=1, keepdims=True)
    counted: Floats = counts.votes + counts.checked * (1 + unchecked / _AGREEMENT_WORTH)[who]
    return counted


def _pooled(votes: ClassVotes, counted: Floats) -> Floats:
    """Everyone's counts, as [label, level, class]."""
    return summed(counted, votes.responses.label, votes.n_classes)


def _crowd_matrix(votes: ClassVotes, pooled: Floats) -> Floats:
    """P(label | class) as [label, 1, class], with two right and one stray pseudo-vote a class.

    The stray vote is spread like all votes, so that a rare label starts out as trusted as a common
    one. With ordered classes it falls mostly on the nearby labels.
    """
    steps = np.abs(np.subtract.outer(*[np.arange(votes.n_classes)] * 2))
    stray = votes.start_sizes[:, None] / (1 + steps**2 * votes.labels.ordered)
    counts = pooled.sum(axis=1) + 2 * (steps == 0) + stray / stray.sum(axis=0)
    matrix: Floats = (counts / counts.sum(axis=0))[:, None, :]
    return matrix


def _likelihood(votes: ClassVotes, counted: Floats, typical: Floats, smoothing: float) -> Floats:
    """P(response | level, class). Pseudo-votes follow `typical`, at the annotator's accuracy."""
    who, n_annotators = votes.responses.annotator, votes.n_annotators
    right, given = n_right(votes, counted), totals(who, n_annotators, np.einsum("amk->a", counted))
    accuracy = votes.smoothed(right, given)
    usual_odds = (right.sum() + 1) / (given.sum() - right.sum() + 1)
    likelihood = np.empty(counted.shape, np.float32)
    shrink(
        offsets_of(who, n_annotators),
        votes.responses.label,
        flat(counted),
        flat(typical),
        accuracy / (1 - accuracy) / usual_odds,
        float(smoothing * votes.n_classes),
        flat(likelihood),
    )
    return likelihood
