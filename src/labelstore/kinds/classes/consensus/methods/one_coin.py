"""Dawid-Skene with one accuracy for each annotator, as crowd-kit has it."""

from crowdkit.aggregation import OneCoinDawidSkene

from labelstore.kinds.classes.consensus import crowd_kit
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes


def infer(votes: ClassVotes) -> Beliefs:
    return crowd_kit.infer(votes, OneCoinDawidSkene())
