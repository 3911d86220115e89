"""Consensus on transcriptions. Each module of `methods` is one method, named after it."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from labelstore.kernels.edits import are_equal
from labelstore.kernels.readings import shards_of, spread, texts_of
from labelstore.kernels.tokens import Folding
from labelstore.kinds.texts.consensus.consensus import rated
from labelstore.kinds.texts.registry import METHODS
from labelstore.records import Codes, Consensus, MethodOptions, Offsets, Votes


def aggregate(method: str, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    """Each item's text, and in `tables` the confidence and alternatives of each of its words."""
    module = METHODS.load(method)
    if not hasattr(module, "choose"):
        found: Consensus = module.aggregate(votes, known, options)
        return found
    shards = shards_of(votes, options)
    return rated(votes, known, options, shards, spread(options, module.choose, shards))


def right_items(
    method: str, votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets]
) -> Codes:
    """The items of the folds that get their gold text, under the folding, when it is hidden."""
    module = METHODS.load(method)
    found: Iterable[tuple[Codes, pa.Array]]
    if hasattr(module, "choose"):
        shards = shards_of(votes.select(np.isin(votes.item, np.concatenate(folds))), options)
        found = ((shard.items, module.choose(shard).texts) for shard in shards)
    else:
        found = module.held_out(votes, gold, options, folds)
    folding, answers = Folding.of(options), votes.labels.texts
    return np.concatenate(
        [items[are_equal(texts, texts_of(gold[items], answers), folding)] for items, texts in found]
    )
