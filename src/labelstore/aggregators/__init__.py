"""Consensus methods, in one package for each shape of label: classes, sets and texts.

Each package has `names()` and `aggregate(method, votes, known, options)`.
"""

from importlib import import_module
from types import ModuleType

from labelstore.errors import InputError
from labelstore.kinds import Kind
from labelstore.records import Codes, Consensus, MethodOptions, Votes


def names(kind: Kind) -> list[str]:
    """The methods that can aggregate this kind of label."""
    return sorted(_package(kind).names())


def check(kind: Kind, method: str) -> None:
    if method not in names(kind):
        raise InputError(
            f"{method!r} is not a method for {kind.name} labels. "
            f"Choose one of: {', '.join(names(kind))}."
        )


def aggregate(
    kind: Kind, method: str, votes: Votes, known: Codes, options: MethodOptions
) -> Consensus:
    """Each item's consensus. `known` holds per item its gold label, or NONE."""
    check(kind, method)
    consensus: Consensus = _package(kind).aggregate(method, votes, known, options)
    return consensus


def _package(kind: Kind) -> ModuleType:
    return import_module(f"{__name__}.{kind.shape}")
