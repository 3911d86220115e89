"""Annotators' ability against items' difficulty (Whitehill et al. 2009), as crowd-kit has it."""

from crowdkit.aggregation import GLAD

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import crowd_kit
from labelstore.aggregators.classes.poll import Poll


def infer(poll: Poll) -> Beliefs:
    return crowd_kit.infer(poll, GLAD())
