"""The vote with the fewest character edits to all the others."""

from labelstore.aggregators.texts.consensus import rated_per_shard
from labelstore.kernels.panels import panel_of
from labelstore.kernels.readings import Choice, Shard
from labelstore.records import Codes, Consensus, MethodOptions, Votes


def aggregate(votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    return rated_per_shard(votes, known, options, _medoids)


def _medoids(shard: Shard) -> Choice:
    panel = panel_of(shard)
    return shard.pick(-panel.total(panel.edits(shard.tokens("character"))))
