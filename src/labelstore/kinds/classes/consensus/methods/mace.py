"""Annotators who know the answer or spam (Hovy et al. 2013), as crowd-kit has it."""

import numpy as np
from crowdkit.aggregation import MACE

from labelstore.kinds.classes.consensus import crowd_kit
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.poll import Poll

_DIGITS = 250  # that an item's likelihood may lose; crowd-kit multiplies its votes' without logs


def infer(poll: Poll) -> Beliefs:
    # At this noise all annotators start alike, so that no random draw settles a tie.
    method = MACE(n_restarts=1, default_noise=-1)
    return crowd_kit.infer(poll, method, most_votes=int(_DIGITS / np.log10(4 * poll.n_classes)))
