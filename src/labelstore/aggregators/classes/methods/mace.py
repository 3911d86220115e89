"""Annotators who know the answer or spam (Hovy et al. 2013), as crowd-kit has it."""

from crowdkit.aggregation import MACE

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import crowd_kit
from labelstore.aggregators.classes.poll import Poll


def infer(poll: Poll) -> Beliefs:
    return crowd_kit.infer(poll, MACE(n_restarts=1))  # its restarts all draw the same start
