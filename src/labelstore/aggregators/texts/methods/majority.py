"""The whole text that most votes gave."""

import numpy as np

from labelstore.aggregators.texts.consensus import rated_per_shard
from labelstore.kernels.grouping import totals
from labelstore.kernels.hashing import pair_keys
from labelstore.kernels.readings import Choice, Shard
from labelstore.records import Codes, Consensus, MethodOptions, Votes


def aggregate(votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    return rated_per_shard(votes, known, options, _most_given)


def _most_given(shard: Shard) -> Choice:
    """Texts that are equal under the folding pool their votes, and their commonest form stands."""
    tokens = shard.tokens("character")
    position = np.arange(len(tokens)) - tokens.offsets[tokens.text]
    key = np.add.reduceat(pair_keys(tokens.key, position.astype(np.uint64)), tokens.offsets[:-1])
    pools, pool = np.unique(pair_keys(key, shard.item.astype(np.uint64)), return_inverse=True)
    pooled = totals(pool, len(pools), shard.count)[pool]
    most = np.zeros(len(pools), np.int64)
    np.maximum.at(most, pool, shard.count)
    return shard.pick(pooled * (shard.count == most[pool]))
