"""The class with the most votes."""

import numpy as np

from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.poll import Poll


def infer(poll: Poll) -> Beliefs:
    """A class's probability is its share of the item's votes."""
    cells = poll.cells
    share = cells.count / np.diff(poll.votes.offsets)[cells.item]
    prior = np.ones(poll.n_classes) / poll.n_classes
    return Beliefs(cells.item, cells.label, share, prior, np.ones(poll.votes.n_annotators))
