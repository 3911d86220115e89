"""HRRASA (Li, 2020): RASA, with each vote also weighted by its likeness to the item's others."""

from collections import Counter

import numpy as np

from labelstore.kinds.texts.consensus.embedded import Embedded, NearestToMean
from labelstore.records import Floats

_LONGEST_GRAM = 4


def _local_reliability(part: Embedded) -> Floats:
    """Per reading: the mean, over the other votes, of a likeness of embeddings and one of words."""
    panel, shard = part.panel, part.shard
    square, other_square = part.square[panel.reading], part.square[panel.other]
    distance = square - 2 * part.product + other_square
    likeness = (np.exp(-distance / np.maximum(square * other_square, 1e-30)) + _gleu(part)) / 2
    n_others = shard.size[shard.item] - 1
    return np.maximum((panel.total(likeness) - 1) / np.maximum(n_others, 1), 1e-6)


def _gleu(part: Embedded) -> Floats:
    """Per pair: the word n-grams that both have, as a share of those in the longer text."""
    tokens = part.shard.tokens("word")
    grams = [
        Counter(
            tuple(words[start : start + n])
            for n in range(1, _LONGEST_GRAM + 1)
            for start in range(len(words) - n + 1)
        )
        for words in map(np.ndarray.tolist, np.split(tokens.key, tokens.offsets[1:-1]))
    ]
    pairs = zip(part.panel.reading.tolist(), part.panel.other.tolist(), strict=True)
    return np.array(
        [(grams[a] & grams[b]).total() / max(grams[a].total(), grams[b].total()) for a, b in pairs]
    )


_method = NearestToMean(_local_reliability)
aggregate, held_out = _method.aggregate, _method.held_out
