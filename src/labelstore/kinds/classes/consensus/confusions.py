"""Confusion matrices drawn toward the crowd's, the more so the fewer votes they rest on.

The crowd's matrix is taken from the vote shares, once. If it were learned, a class could drift
until it stood for the items that are merely hard.
"""

from dataclasses import replace
from functools import partial
from math import comb

import numpy as np

from labelstore.kernels.confusion import shrink
from labelstore.kernels.grouping import offsets_of, totals
from labelstore.kinds.classes.consensus.matrices import Fit, alternate, n_right, summed
from labelstore.kinds.classes.consensus.poll import Poll
from labelstore.kinds.classes.consensus.shards import Counts, Parameters, Shard, Shards, flat
from labelstore.kinds.classes.consensus.variation import imagined_votes
from labelstore.records import Floats

SMOOTHING = 2.0
"""Imagined votes for each cell of an annotator's matrix."""
_MOST_SMOOTHING = 250
_AGREEMENT_WORTH = 50
"""Agreement may be shared error. However much of it there is, it tells an annotator's accuracy on
a class no better than this many checked votes do."""


def plain(poll: Poll, smoothing: float = SMOOTHING, rounds: int | None = None) -> Fit:
    """Dawid and Skene's model, in which annotators err independently given the class.

    The smoothing is raised as far as their habits are alike.
    """
    shards = Shards.of(poll, 1, checked_apart=True)
    counts = shards.count(partial(_squared_shares, poll.n_classes), limit_say=True)
    return fit(poll, shards, counts, max(smoothing, _smoothing_by_habits(poll, counts)), rounds)


def unanchored(first: Fit, rounds: int) -> Fit:
    """A plain fit carried on, with the crowd's matrix learned too.

    Vote shares take many false alarms for a rare class, and a fit anchored to them does the same.
    """
    counts = first.shards.count(first.parameters, limit_say=True)
    return fit(first.poll, first.shards, counts, first.smoothing, rounds, anchored=False)


def by_difficulty(first: Fit, n_levels: int, rounds: int) -> Fit:
    """A plain fit again, with matrices for each of several levels of difficulty.

    Errors that annotators share are then put down to a hard item, and not to another class. A class
    could take over all hard items, so its share stays between those of the first fit and the votes.
    """
    poll = first.poll
    shares = np.sort([first.prior, poll.start_sizes / poll.start_sizes.sum()], axis=0)
    shards = Shards.of(poll, n_levels, checked_apart=True)
    counts = shards.count(partial(_split_shares, poll.n_classes, n_levels), limit_say=True)
    return fit(poll, shards, counts, first.smoothing, rounds, share_bounds=(shares[0], shares[1]))


def fit(
    poll: Poll,
    shards: Shards,
    counts: Counts,
    smoothing: float,
    rounds: int | None,
    *,
    share_bounds: tuple[Floats | float, Floats | float] = (0, 1),
    anchored: bool = True,
) -> Fit:
    """The crowd's matrix under the starting counts is the anchor."""
    anchor = _crowd_matrix(poll, _pooled(poll, _evidence(poll, counts)))

    def estimate(counts: Counts) -> Parameters:
        votes, typical = _evidence(poll, counts), anchor
        if not anchored:
            typical = _pooled(poll, votes) + _AGREEMENT_WORTH * anchor
        elif len(counts.items) > 1:  # levels differ as their counts do, but average to the anchor
            pooled = _pooled(poll, votes)
            crowd = _crowd_matrix(poll, pooled)
            typical = (pooled + crowd) * anchor / crowd
        sizes = counts.items + min(smoothing, 0.5)
        shares = np.clip(sizes.sum(axis=0) / sizes.sum(), *share_bounds)
        likelihood = _likelihood(poll, votes, typical / typical.sum(axis=0), smoothing)
        return Parameters(likelihood, np.outer(sizes.sum(axis=1), shares))

    found = replace(alternate(poll, shards, counts, estimate, rounds), smoothing=smoothing)
    if found.counts.checked is None:
        return found
    # Whoever reads the counts expects each answer's true number of votes.
    votes = _evidence(poll, found.counts)
    votes *= (poll.answers.count / np.maximum(votes.sum(axis=(1, 2)), 1e-30))[:, None, None]
    return replace(found, counts=Counts(votes, None, found.counts.items))


def _squared_shares(n_classes: int, shard: Shard) -> Floats:
    """In plain shares, stray votes would hold more of a rare class than its true items do."""
    squares = np.square(shard.shares(n_classes))
    squares /= squares.sum(axis=2, keepdims=True)
    return squares


def _split_shares(n_classes: int, n_levels: int, shard: Shard) -> Floats:
    """An item starts at level m with the chance that m of a few further votes would dissent."""
    share, draws = shard.shares(n_classes), n_levels - 1
    dissent = 1 - share + 1e-30
    levels = [comb(draws, m) * share ** (n_levels - m) * dissent**m for m in range(n_levels)]
    return np.hstack(levels)


def _smoothing_by_habits(poll: Poll, counts: Counts) -> float:
    """From how often each annotator gives each label, against the crowd on the same classes."""
    answers, n_classes = poll.answers, poll.n_classes
    votes = counts.votes if counts.checked is None else counts.votes + counts.checked
    crowd = _crowd_matrix(poll, _pooled(poll, votes))[:, 0]
    met = summed(votes, answers.annotator, poll.votes.n_annotators)[:, 0]
    surprise = -met @ crowd.T
    surprise[answers.annotator, answers.label] += votes.sum(axis=(1, 2))
    variance = met.sum(axis=0) @ (1 - np.square(crowd).sum(axis=0)) / max(met.sum(), 1)
    # Habits show only a part of how matrices differ, as their rows can cancel out.
    per_cell = imagined_votes(surprise, met.sum(axis=1), variance, variance) / n_classes**2
    return min(per_cell, _MOST_SMOOTHING)


def _evidence(poll: Poll, counts: Counts) -> Floats:
    """The counts of votes, where checked ones weigh as much more as the others are overrated."""
    if counts.checked is None:
        return counts.votes
    who = poll.answers.annotator
    unchecked = summed(counts.votes, who, poll.votes.n_annotators).sum(axis=1, keepdims=True)
    votes: Floats = counts.votes + counts.checked * (1 + unchecked / _AGREEMENT_WORTH)[who]
    return votes


def _pooled(poll: Poll, votes: Floats) -> Floats:
    """Everyone's counts, as [label, level, class]."""
    return summed(votes, poll.answers.label, poll.n_classes)


def _crowd_matrix(poll: Poll, pooled: Floats) -> Floats:
    """P(label | class) as [label, 1, class], after two right and one stray vote for each class.

    The stray vote falls on a label as often as all votes do, so that until the votes show mistakes,
    a rare label is no more suspect than a common one.
    """
    steps = np.abs(np.subtract.outer(*[np.arange(poll.n_classes)] * 2))
    stray = poll.start_sizes[:, None] / (1 + steps**2 * poll.votes.labels.ordered)
    counts = pooled.sum(axis=1) + 2 * (steps == 0) + stray / stray.sum(axis=0)
    matrix: Floats = (counts / counts.sum(axis=0))[:, None, :]
    return matrix


def _likelihood(poll: Poll, votes: Floats, typical: Floats, smoothing: float) -> Floats:
    """P(answer | level, class). Imagined votes follow `typical`, at each annotator's accuracy."""
    who, n_annotators = poll.answers.annotator, poll.votes.n_annotators
    right, given = n_right(poll, votes), totals(who, n_annotators, np.einsum("amk->a", votes))
    accuracy = poll.smoothed(right, given)
    usual_odds = (right.sum() + 1) / (given.sum() - right.sum() + 1)
    likelihood = np.empty(votes.shape, np.float32)
    shrink(
        offsets_of(who, n_annotators),
        poll.answers.label,
        flat(votes),
        flat(typical),
        accuracy / (1 - accuracy) / usual_odds,
        float(smoothing * poll.n_classes),
        flat(likelihood),
    )
    return likelihood
