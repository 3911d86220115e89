"""How often a method finds the gold answers when they are hidden from it."""

from dataclasses import dataclass

import numpy as np

from labelstore import aggregators
from labelstore.kinds import Kind
from labelstore.records import NONE, Codes, MethodOptions, Votes

_FOLDS = 5
_FOLDS_WHEN_LARGE, _LARGE = 2, 200_000  # each fold is a whole fit


@dataclass(frozen=True)
class GoldScores:
    """Shares of the gold items with votes whose label is exactly right."""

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

    def score(method: str, n_folds: int) -> float:
        n_right = 0
        for fold in range(min(n_folds, len(items))):
            hidden, known = items[fold::n_folds], gold.copy()
            known[hidden] = NONE
            label = aggregators.aggregate(kind, method, votes, known, options).label
            n_right += int((label[hidden] == gold[hidden]).sum())
        return n_right / len(items)

    majority = score("majority", 1)
    n_folds = _FOLDS if len(votes) < _LARGE else _FOLDS_WHEN_LARGE
    return GoldScores(
        len(items), majority if method == "majority" else score(method, n_folds), majority
    )
