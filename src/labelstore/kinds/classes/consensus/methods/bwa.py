"""Bayesian weighted average (Li, Rubinstein and Cohn 2019).

Each class is a yes-or-no question, and an annotator's weight is the inverse of their squared error.
"""

import numpy as np

from labelstore.kernels.grouping import totals
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.poll import Poll
from labelstore.kinds.classes.consensus.rounds import settle

_PRIOR_VOTES = 15  # the paper's a_v


def infer(poll: Poll) -> Beliefs:
    """A class's probability is its share of the weighted vote."""
    cells, votes, n_classes = poll.cells, poll.votes, poll.n_classes
    share, weight = poll.start, np.ones(votes.n_annotators)
    # The paper's estimate of the error rate, with one wrong vote so that it is never 0.
    dissent = cells.count * (1 - share) * poll.teaches[cells.item]
    spread = (dissent.sum() + 1) / (poll.n_votes.sum() + 2)
    prior_errors = _PRIOR_VOTES * spread * 4 * (1 - 1 / n_classes)

    def step() -> float:
        nonlocal share, weight
        before, truth = share, poll.pinned(share)
        length = np.where(poll.known < 0, poll.per_item(truth**2), 1)
        error = (length[cells.item] - 2 * truth + 1) * poll.teaches[cells.item]
        errors = totals(votes.annotator, votes.n_annotators, error.astype(np.float32)[cells.cell])
        weight = (_PRIOR_VOTES + poll.n_votes) / (prior_errors + errors)
        share = poll.shares(weight)
        return float(np.abs(share - before).max())

    settle(step)
    return Beliefs(cells.item, cells.label, share, poll.prior(share), weight)
