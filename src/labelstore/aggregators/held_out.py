"""How often a method finds the gold answers when they are hidden from it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from labelstore.protocols.kind import Kind
from labelstore.records import NONE, Codes, Mask, MethodOptions, Offsets, Votes

_LARGE = 200_000  # votes
_SLIGHT = 0.01  # gold on a smaller share of the votes barely changes a fit
_CLEARLY = 2.5  # standard errors, in a sign test


@dataclass(frozen=True)
class HeldOut:
    """Each fold of the gold items is scored by a fit that knows only the other folds' answers."""

    kind: Kind
    gold: Codes
    folds: list[Offsets]
    options: MethodOptions

    @classmethod
    def of(cls, kind: Kind, votes: Votes, gold: Codes, options: MethodOptions) -> HeldOut | None:
        """Returns None if no gold item has a vote."""
        n_votes = np.diff(votes.offsets)
        items = np.flatnonzero((gold != NONE) & (n_votes > 0))
        if not len(items):
            return None
        items = items[np.argsort(votes.item_keys[items])]
        n_folds = min(_n_folds(len(votes), int(n_votes[items].sum())), len(items))
        return cls(kind, gold, [items[fold::n_folds] for fold in range(n_folds)], options)

    def is_right(self, method: str, votes: Votes) -> Mask:
        """Per gold item with votes, in the order of the items: whether its label is right."""
        folds = self.folds
        if method == "majority":  # it learns nothing from other items
            votes, folds = votes.select((self.gold != NONE)[votes.item]), [np.concatenate(folds)]
        right = self.kind.right_items(method, votes, self.gold, self.options, folds)
        return np.isin(np.sort(np.concatenate(folds)), right)

    def clearly_better(self, than: Mask, votes: Votes) -> tuple[str, Mask] | None:
        """The best of the simpler methods, if a sign test shows it to beat the results `than`."""
        if np.count_nonzero(~than) <= _CLEARLY**2:  # too few errors for any method to pass
            return None
        better = {}
        for method in self.kind.fallback_methods:
            right = self.is_right(method, votes)
            wins, losses = np.count_nonzero(right & ~than), np.count_nonzero(than & ~right)
            if wins - losses > _CLEARLY * np.sqrt(wins + losses):
                better[method] = right
        return max(better.items(), key=lambda each: each[1].sum(), default=None)


def _n_folds(n_votes: int, n_on_gold: int) -> int:
    """Each fold costs a whole fit, so large tasks get fewer."""
    if n_on_gold < _SLIGHT * n_votes:
        return 1
    return 5 if n_votes < _LARGE else 2
