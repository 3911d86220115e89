"""The class with the most votes."""

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.kernels.tally import tally
from labelstore.records import Codes, Votes


def infer(votes: Votes, known: Codes) -> Beliefs:
    """A class's probability is its share of the item's votes."""
    cells = tally(votes)
    share = cells.count / np.diff(votes.offsets)[cells.item]
    prior = np.ones(votes.n_classes) / max(votes.n_classes, 1)
    return Beliefs(cells.item, cells.label, share, prior, np.ones(votes.n_annotators))
