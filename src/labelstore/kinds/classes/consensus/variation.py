"""Estimates how much annotators differ, to set how far each is shrunk toward the average.

If all are equally good, a fit mistakes luck for skill and does worse than majority vote. So the
variance between annotators is estimated before any fit, by the method of moments, and turned into a
prior: a number of pseudo-votes by an average annotator.
"""

import numpy as np

from labelstore.records import Floats

_INFLATION = 4
"""The measured variance is multiplied by this, since underestimating it is the worse mistake."""
_WELL_MEASURED = 100  # votes


def pseudo_votes(surprise: Floats, n_votes: Floats, variance: float, information: float) -> float:
    """The number of pseudo-votes. It is infinite if sampling noise explains all differences.

    `surprise` [annotator, count] is each annotator's counts minus those expected of an average one.
    Summed over the counts, one vote has the given `variance` if the truth is known, and adds
    `information` to the variance of the surprise.
    """
    by_luck = information * n_votes
    surprise = surprise - np.outer(n_votes / max(n_votes.sum(), 1), surprise.sum(axis=0))
    # The weight levels off, so that a few very busy annotators do not decide the estimate.
    weight = 1 / (n_votes + _WELL_MEASURED) ** 2
    excess = _INFLATION * weight @ (np.square(surprise).sum(axis=1) - by_luck)
    possible = weight @ (n_votes * (n_votes - 1) * information**2) / max(variance, 1e-9)
    return float(possible / excess) if excess > 0 else np.inf
