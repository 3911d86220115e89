"""Consensus on class labels. Each module of `methods` is one method, named after it."""

import pkgutil
from dataclasses import replace
from importlib import import_module

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import methods
from labelstore.aggregators.classes.crowd import Crowd
from labelstore.records import Codes, Consensus, MethodOptions, Votes


def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(methods.__path__)]


def aggregate(method: str, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    return beliefs(method, votes, known).consensus(votes)


def beliefs(method: str, votes: Votes, known: Codes) -> Beliefs:
    """Each item's distribution over the classes. Known answers teach, but are not copied in."""
    crowd = Crowd.of(votes, known)
    if crowd.n_classes < 2 or not crowd.n_items:
        method = "majority"
    found: Beliefs = import_module(f"{methods.__name__}.{method.replace('-', '_')}").infer(crowd)
    prior = np.full(votes.n_classes, 0.5 / max(crowd.n_items, votes.n_classes, 1))
    prior[crowd.classes] = found.prior
    return replace(
        found,
        item=crowd.items[found.item],
        label=crowd.classes[found.label],
        prior=prior / prior.sum(),
        weight=found.weight[1:],
    )
