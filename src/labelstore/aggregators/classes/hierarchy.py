"""Confusion matrices drawn toward the crowd's, the more so the fewer votes they rest on.

The crowd's matrix is taken from the vote shares, once. If it were learned, a rare class could
drift until it stood for the items that are merely hard.
"""

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes.matrices import Counts, Matrices, Posterior
from labelstore.aggregators.classes.poll import Poll
from labelstore.kernels.confusion import shrink
from labelstore.kernels.grouping import offsets_of
from labelstore.records import Floats


def plain(poll: Poll, smoothing: float, rounds: int | None = None) -> Beliefs:
    """Dawid-Skene, with `smoothing` imagined votes for each cell of an annotator's matrix."""
    matrices = Matrices(poll)
    counts = matrices.count(matrices.shares, weight=poll.say)
    anchor = _crowd_matrix(poll, _pooled(matrices, counts))

    def model(counts: Counts) -> Posterior:
        likelihood = _likelihood(matrices, counts, anchor, smoothing)
        return matrices.posterior(likelihood, counts.items + smoothing)

    return matrices.fit(counts, model, rounds)


def clear_and_murky(poll: Poll, smoothing: float, rounds: int) -> Beliefs:
    """The same with two subtypes of each class: items that people agree on, and the others.

    Errors that annotators share are then put down to a murky item, and not to another class.
    """
    matrices = Matrices(poll, n_subtypes=2)

    def start(items: slice) -> Floats:
        share = matrices.shares(items)
        return np.hstack([share * share, share * (1 - share) + 1e-100])

    counts = matrices.count(start, weight=poll.say)
    anchor = _crowd_matrix(poll, _pooled(matrices, counts))

    def model(counts: Counts) -> Posterior:
        # The subtypes differ as their counts do, but together they keep to the anchor.
        pooled = _pooled(matrices, counts)
        typical = (pooled + anchor) * anchor / _crowd_matrix(poll, pooled)
        likelihood = _likelihood(matrices, counts, typical / typical.sum(axis=0), smoothing)
        sizes = counts.items + 0.5
        prior = sizes * (1 + poll.start_sizes / sizes.sum(axis=0))  # halfway to the vote shares
        return matrices.posterior(likelihood, prior)

    return matrices.fit(counts, model, rounds)


def _pooled(matrices: Matrices, counts: Counts) -> Floats:
    """Everyone's counts, as [label, subtype, class]."""
    return matrices.summed(counts, matrices.poll.answers.label, matrices.poll.n_classes)


def _crowd_matrix(poll: Poll, pooled: Floats) -> Floats:
    """P(label | class) as [label, 1, class], after one right and one stray vote for each class.

    Lone votes pass for right here, so that where nothing checks them they are not overruled.
    """
    steps = np.abs(np.subtract.outer(*[np.arange(poll.n_classes)] * 2))
    stray = 1 / (1 + steps**2) if poll.votes.labels.ordered else np.ones(steps.shape)
    counts = pooled.sum(axis=1) + np.diag(poll.lone + 1) + stray / stray.sum(axis=0)
    matrix: Floats = (counts / counts.sum(axis=0))[:, None, :]
    return matrix


def _likelihood(matrices: Matrices, counts: Counts, typical: Floats, smoothing: float) -> Floats:
    """P(answer | subtype, class). Imagined votes follow `typical`, at each annotator's accuracy."""
    poll = matrices.poll
    n_right = matrices.n_right(counts)
    accuracy = poll.smoothed(n_right, poll.n_votes)
    usual_odds = (n_right.sum() + 1) / (poll.n_votes.sum() - n_right.sum() + 1)
    likelihood = np.empty((len(counts.votes), counts.items.size), np.float32)
    shrink(
        offsets_of(poll.answers.annotator, poll.votes.n_annotators),
        poll.answers.label,
        counts.votes.reshape(likelihood.shape),
        typical.reshape(poll.n_classes, -1),
        accuracy / (1 - accuracy) / usual_odds,
        float(smoothing * poll.n_classes),
        likelihood,
    )
    return likelihood
