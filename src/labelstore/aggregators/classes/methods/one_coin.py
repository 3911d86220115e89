"""Dawid-Skene with one accuracy for each annotator, as crowd-kit has it."""

from crowdkit.aggregation import OneCoinDawidSkene

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import crowd_kit
from labelstore.aggregators.classes.poll import Poll


def infer(poll: Poll) -> Beliefs:
    return crowd_kit.infer(poll, OneCoinDawidSkene())
