"""Dawid-Skene with one accuracy for each annotator, as crowd-kit has it."""

from crowdkit.aggregation import OneCoinDawidSkene

from labelstore.kinds.classes.consensus import crowd_kit
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.poll import Poll


def infer(poll: Poll) -> Beliefs:
    return crowd_kit.infer(poll, OneCoinDawidSkene())
