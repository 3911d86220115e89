"""Consensus on class labels. Each module of `methods` is one method, named after it."""

import pkgutil
from dataclasses import replace
from importlib import import_module

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import methods
from labelstore.aggregators.classes.poll import Poll
from labelstore.kernels.grouping import totals
from labelstore.records import Codes, Consensus, MethodOptions, Votes


def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(methods.__path__)]


def aggregate(method: str, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    return beliefs(method, votes, known).consensus(votes)


def beliefs(method: str, votes: Votes, known: Codes) -> Beliefs:
    """Each item's distribution over the classes. Known answers teach, but are not copied in."""
    poll = Poll.of(votes, known)
    if poll.n_classes < 2 or not poll.n_items:
        method = "majority"
    module = import_module(f"{methods.__name__}.{method.replace('-', '_')}")
    found = _uphold_newcomers(poll, module.infer(poll))
    prior = np.full(votes.n_classes, 0.5 / max(poll.n_items, votes.n_classes, 1))
    prior[poll.classes] = found.prior
    return replace(
        found,
        item=poll.items[found.item],
        label=poll.classes[found.label],
        prior=prior / prior.sum(),
        weight=found.weight[1:],
    )


def _uphold_newcomers(poll: Poll, found: Beliefs) -> Beliefs:
    """Voters with no record who all agree are not overruled merely because their class is rare."""
    votes = poll.votes
    is_new = (poll.n_votes <= 1)[votes.annotator]
    if not is_new.any():
        return found
    size, first = np.diff(votes.offsets), votes.label[votes.offsets[:-1]]
    agreed = totals(votes.item, poll.n_items, is_new & (votes.label == first[votes.item])) == size
    held = totals(found.item, poll.n_items, found.probability * (found.label == first[found.item]))
    overruled = agreed & (held <= 0.5)

    kept, items = ~overruled[found.item], np.flatnonzero(overruled)
    at = found.item[kept].searchsorted(items)
    return replace(
        found,
        item=np.insert(found.item[kept], at, items),
        label=np.insert(found.label[kept], at, first[items]),
        probability=np.insert(found.probability[kept], at, (size[items] + 1) / (size[items] + 2)),
    )
