"""The class with the most votes."""

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes.crowd import Crowd


def infer(crowd: Crowd) -> Beliefs:
    """A class's probability is its share of the item's votes."""
    cells = crowd.cells
    share = cells.count / np.diff(crowd.votes.offsets)[cells.item]
    prior = np.ones(crowd.n_classes) / crowd.n_classes
    return Beliefs(cells.item, cells.label, share, prior, np.ones(crowd.votes.n_annotators))
