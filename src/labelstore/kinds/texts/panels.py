"""Each reading's distance to its item's votes, in time linear in the votes."""

from dataclasses import dataclass

import numpy as np

from labelstore.kernels.grouping import offsets_of, ranges, totals
from labelstore.kinds.texts.edits import edits_between
from labelstore.kinds.texts.readings import TextShard
from labelstore.kinds.texts.tokens import Tokens
from labelstore.records import Floats, Offsets

PANEL_SIZE = 64
"""In an item with more distinct texts, an even sample of this many votes stands for them all."""


@dataclass(frozen=True)
class Panel:
    """Pairs of readings of one item, sorted by `reading`. A reading may be its own `other`."""

    reading: Offsets
    other: Offsets
    weight: Floats
    """How many votes `other` stands for."""

    def total(self, values: Floats | Offsets) -> Floats:
        """Per reading: a value of each pair, summed over the item's votes."""
        return totals(self.reading, self.reading[-1] + 1, self.weight * values)

    def edits(self, tokens: Tokens) -> Offsets:
        """Per pair: the edit distance."""
        width = len(tokens.offsets)
        low, high = np.minimum(self.reading, self.other), np.maximum(self.reading, self.other)
        pairs, pair = np.unique(low * width + high, return_inverse=True)
        return edits_between(tokens.key, tokens.offsets, pairs // width, pairs % width)[pair]


def panel_of(shard: TextShard) -> Panel:
    size = shard.size[shard.item]
    upto = np.cumsum(shard.count) - (np.cumsum(shard.size) - shard.size)[shard.item]
    drawn = upto * PANEL_SIZE // size - (upto - shard.count) * PANEL_SIZE // size
    crowded = (np.diff(shard.offsets) > PANEL_SIZE)[shard.item]
    weight = np.where(crowded, drawn * size / PANEL_SIZE, shard.count)
    members = np.flatnonzero(weight)
    offsets = offsets_of(shard.item[members], len(shard.items))
    n_members = np.diff(offsets)[shard.item]
    other = members[ranges(offsets[shard.item], n_members)]
    return Panel(np.arange(len(size)).repeat(n_members), other, weight[other])
