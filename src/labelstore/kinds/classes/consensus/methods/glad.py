"""Annotators' ability against items' difficulty (Whitehill et al. 2009), as crowd-kit has it."""

from crowdkit.aggregation import GLAD

from labelstore.kinds.classes.consensus import crowd_kit
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes


def infer(votes: ClassVotes) -> Beliefs:
    return crowd_kit.infer(votes, GLAD())
