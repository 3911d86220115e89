"""How much annotators really differ, which says how far to trust each one's own record.

Among equals, a fit would take luck for skill and do worse than majority vote. So differences are
measured before any fit, less what luck would give (the method of moments), and turned into a number
of imagined votes of an average annotator.
"""

import numpy as np

from labelstore.records import Floats

_UNSEEN = 4
"""The variance is taken for so many times what is measured: to miss a difference costs more."""
_WELL_MEASURED = 100  # votes


def imagined_votes(surprise: Floats, n_votes: Floats, variance: float, information: float) -> float:
    """`surprise` is each annotator's counts less those of an average one, as [annotator, count].

    Summed over the counts, one vote has the given `variance` where the truth is known, and adds
    `information` to the variance of the surprise. The result is infinite if luck explains it all.
    """
    by_luck = information * n_votes
    surprise = surprise - np.outer(n_votes / max(n_votes.sum(), 1), surprise.sum(axis=0))
    # A busy annotator is measured well, but is still only one annotator.
    weight = 1 / (n_votes + _WELL_MEASURED) ** 2
    excess = _UNSEEN * weight @ (np.square(surprise).sum(axis=1) - by_luck)
    possible = weight @ (n_votes * (n_votes - 1) * information**2) / max(variance, 1e-9)
    return float(possible / excess) if excess > 0 else np.inf
