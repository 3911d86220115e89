"""Consensus on transcriptions. Each module of `methods` is one method, named after it."""

import pkgutil
from importlib import import_module

from labelstore.aggregators.texts import methods
from labelstore.records import Codes, Consensus, MethodOptions, Votes


def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(methods.__path__)]


def aggregate(method: str, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    """Each item's text, and in `tables` the confidence and alternatives of each of its words."""
    module = import_module(f"{methods.__name__}.{method.replace('-', '_')}")
    found: Consensus = module.aggregate(votes, known, options)
    return found
