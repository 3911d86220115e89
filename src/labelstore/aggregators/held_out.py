"""How often a method finds the gold answers when they are hidden from it."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from labelstore import aggregators
from labelstore.kinds import Kind
from labelstore.records import NONE, Codes, MethodOptions, Offsets, Votes

_LARGE = 200_000  # votes
_SLIGHT = 0.01  # gold on a smaller share of the votes teaches next to nothing


@dataclass(frozen=True)
class GoldScores:
    """Shares of the gold items with votes whose label is right as a whole."""

    n_items: int
    method: float
    majority: float


def gold_scores(
    kind: Kind, method: str, votes: Votes, gold: Codes, options: MethodOptions
) -> GoldScores | None:
    """Each fold of the gold items is scored by a fit that knows only the other folds' answers.

    `gold` holds per item a code of `votes.labels`, or NONE. None if no gold item has a vote.
    """
    items = np.flatnonzero((gold != NONE) & (np.diff(votes.offsets) > 0))
    if not len(items):
        return None
    items = items[np.argsort(votes.item_keys[items])]
    on_gold = votes.select((gold != NONE)[votes.item])
    n_folds = min(_n_folds(len(votes), len(on_gold)), len(items))
    folds = [items[fold::n_folds] for fold in range(n_folds)]
    # A shape brings its own count where labels can be equal without being the same code.
    package = import_module(f"{aggregators.__name__}.{kind.shape}")
    count_right = getattr(package, "count_right", partial(_count_right, kind))
    majority = count_right("majority", on_gold, gold, options, [items])
    own = majority if method == "majority" else count_right(method, votes, gold, options, folds)
    return GoldScores(len(items), own / len(items), majority / len(items))


def _n_folds(n_votes: int, n_on_gold: int) -> int:
    """Each fold is a whole fit."""
    if n_on_gold < _SLIGHT * n_votes:
        return 1
    return 5 if n_votes < _LARGE else 2


def _count_right(
    kind: Kind, method: str, votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets]
) -> int:
    n_right = 0
    for hidden in folds:
        known = gold.copy()
        known[hidden] = NONE
        label = aggregators.aggregate(kind, method, votes, known, options).label
        n_right += int((label[hidden] == gold[hidden]).sum())
    return n_right
