"""The class with the most votes."""

import numpy as np

from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes


def infer(votes: ClassVotes) -> Beliefs:
    """A class's probability is its share of the item's votes."""
    cells = votes.cells
    share = cells.count / np.diff(votes.offsets)[cells.item]
    prior = np.ones(votes.n_classes) / votes.n_classes
    return Beliefs(cells.item, cells.label, share, prior, np.ones(votes.n_annotators))
