"""The whole text that most votes gave."""

import numpy as np

from labelstore.kernels.grouping import totals
from labelstore.kernels.hashing import pair_keys
from labelstore.kernels.readings import Choice, Shard


def choose(shard: Shard) -> Choice:
    """Texts that are equal under the folding pool their votes, and their commonest form stands."""
    key = shard.tokens("character").text_key()
    pools, pool = np.unique(pair_keys(key, shard.item.astype(np.uint64)), return_inverse=True)
    pooled = totals(pool, len(pools), shard.count)[pool]
    most = np.zeros(len(pools), np.int64)
    np.maximum.at(most, pool, shard.count)
    return shard.pick(pooled * (shard.count == most[pool]))
