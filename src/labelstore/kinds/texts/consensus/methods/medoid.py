"""The vote with the fewest character edits to all the others."""

from labelstore.kernels.panels import panel_of
from labelstore.kernels.readings import Choice, Shard


def choose(shard: Shard) -> Choice:
    panel = panel_of(shard)
    return shard.pick(-panel.total(panel.edits(shard.tokens("character"))))
