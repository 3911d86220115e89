"""Annotators who know the answer or spam (Hovy et al. 2013), as crowd-kit has it."""

import numpy as np
from crowdkit.aggregation import MACE

from labelstore.kinds.classes.consensus import crowd_kit
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes

_DIGITS = 250  # crowd-kit multiplies likelihoods without logs, so they must stay above 1e-250


def infer(votes: ClassVotes) -> Beliefs:
    # With this noise all annotators start alike, so no random draw decides a tie.
    method = MACE(n_restarts=1, default_noise=-1)
    return crowd_kit.infer(votes, method, most_votes=int(_DIGITS / np.log10(4 * votes.n_classes)))
