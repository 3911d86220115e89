"""Consensus on transcriptions. Each module of `methods` is one method, named after it."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

import numpy as np
import pyarrow as pa

from labelstore.aggregators.texts import methods
from labelstore.aggregators.texts.consensus import rated
from labelstore.kernels.edits import are_equal
from labelstore.kernels.readings import shards_of, spread, texts_of
from labelstore.kernels.tokens import Folding
from labelstore.records import Codes, Consensus, MethodOptions, Offsets, Votes


def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(methods.__path__)]


def aggregate(method: str, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    """Each item's text, and in `tables` the confidence and alternatives of each of its words."""
    module = _module(method)
    if not hasattr(module, "choose"):
        found: Consensus = module.aggregate(votes, known, options)
        return found
    shards = shards_of(votes, options)
    return rated(votes, known, options, shards, spread(options, module.choose, shards))


def right_items(
    method: str, votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets]
) -> Codes:
    """The items of the folds that get their gold text, under the folding, when it is hidden."""
    module = _module(method)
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


def _module(method: str) -> ModuleType:
    return import_module(f"{methods.__name__}.{method.replace('-', '_')}")
