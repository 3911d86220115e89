"""ROVER on characters, as in Tarride et al. (2023). It can spell words that nobody typed."""

from functools import partial

from labelstore.aggregators.texts.consensus import rated_per_shard
from labelstore.kernels.rover import rover_texts
from labelstore.records import Codes, Consensus, MethodOptions, Votes


def aggregate(votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    return rated_per_shard(votes, known, options, partial(rover_texts, "character"))
