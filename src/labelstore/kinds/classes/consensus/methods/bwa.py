"""Bayesian weighted average (Li, Rubinstein and Cohn 2019).

Each class is a yes-or-no question, and an annotator's weight is the inverse of their squared error.
"""

import numpy as np

from labelstore.kernels.grouping import totals
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.classes.consensus.rounds import iterate

_PRIOR_VOTES = 15  # the paper's a_v


def infer(votes: ClassVotes) -> Beliefs:
    """A class's probability is its share of the weighted vote."""
    cells, n_classes = votes.cells, votes.n_classes
    share, weight = votes.start, np.ones(votes.n_annotators)
    # The paper's estimate of the error rate, with one wrong vote so that it is never 0.
    dissent = cells.count * (1 - share) * votes.is_informative[cells.item]
    spread = (dissent.sum() + 1) / (votes.n_votes.sum() + 2)
    prior_errors = _PRIOR_VOTES * spread * 4 * (1 - 1 / n_classes)

    def step() -> float:
        nonlocal share, weight
        before, truth = share, votes.pinned(share)
        length = np.where(votes.known < 0, votes.per_item(truth**2), 1)
        error = (length[cells.item] - 2 * truth + 1) * votes.is_informative[cells.item]
        errors = totals(votes.annotator, votes.n_annotators, error.astype(np.float32)[cells.cell])
        weight = (_PRIOR_VOTES + votes.n_votes) / (prior_errors + errors)
        share = votes.shares(weight)
        return float(np.abs(share - before).max())

    iterate(step)
    return Beliefs(cells.item, cells.label, share, votes.prior(share), weight)
