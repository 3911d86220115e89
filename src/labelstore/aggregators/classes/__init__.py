"""Consensus on class labels. Each module of `methods` is one method, named after it."""

import pkgutil
from importlib import import_module

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import methods
from labelstore.records import Codes, Consensus, MethodOptions, Votes


def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(methods.__path__)]


def beliefs(method: str, votes: Votes, known: Codes) -> Beliefs:
    """Each item's distribution over the classes. Known answers teach, but are not copied in."""
    module = import_module(f"{methods.__name__}.{method.replace('-', '_')}")
    found: Beliefs = module.infer(votes, known)
    return found


def aggregate(method: str, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    return beliefs(method, votes, known).consensus(votes)
