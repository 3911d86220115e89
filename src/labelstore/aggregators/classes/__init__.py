"""Consensus on class labels. Each module of `methods` is one method, named after it."""

import pkgutil
from dataclasses import replace
from importlib import import_module

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import methods
from labelstore.aggregators.classes.crowd import Crowd
from labelstore.kernels.grouping import totals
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
    module = import_module(f"{methods.__name__}.{method.replace('-', '_')}")
    found = _uphold_newcomers(crowd, module.infer(crowd))
    prior = np.full(votes.n_classes, 0.5 / max(crowd.n_items, votes.n_classes, 1))
    prior[crowd.classes] = found.prior
    return replace(
        found,
        item=crowd.items[found.item],
        label=crowd.classes[found.label],
        prior=prior / prior.sum(),
        weight=found.weight[1:],
    )


def _uphold_newcomers(crowd: Crowd, found: Beliefs) -> Beliefs:
    """Voters with no record who all agree are not overruled merely because their class is rare."""
    votes = crowd.votes
    is_new = (crowd.n_votes <= 1)[votes.annotator]
    if not is_new.any():
        return found
    size, first = np.diff(votes.offsets), votes.label[votes.offsets[:-1]]
    agreed = totals(votes.item, crowd.n_items, is_new & (votes.label == first[votes.item])) == size
    held = totals(found.item, crowd.n_items, found.probability * (found.label == first[found.item]))
    overruled = agreed & (held <= 0.5)

    kept, items = ~overruled[found.item], np.flatnonzero(overruled)
    at = found.item[kept].searchsorted(items)
    return replace(
        found,
        item=np.insert(found.item[kept], at, items),
        label=np.insert(found.label[kept], at, first[items]),
        probability=np.insert(found.probability[kept], at, (size[items] + 1) / (size[items] + 2)),
    )
