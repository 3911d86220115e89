"""Krippendorff's alpha for any distance, from three sums for each item."""

from dataclasses import dataclass

import numpy as np

from labelstore.kernels.grouping import ratio, totals
from labelstore.records import Floats, Keys, Offsets

_RESAMPLES = 1000
_BLOCKS = 500  # beyond this, items are resampled in blocks, which bounds the cost


@dataclass(frozen=True)
class Disagreement:
    """Sums for the items with two votes or more. "The pool" is all the votes on those items."""

    size: Offsets
    """Per item: its number of votes."""
    within: Floats
    """Per item: the distances between its votes, over all ordered pairs."""
    to_pool: Floats
    """Per item: each of its votes' mean distance to the whole pool, summed."""

    def undefined_reason(self) -> str | None:
        if not len(self.size):
            return "no comparable pair: no item has two votes"
        return None if self.to_pool.sum() > 0 else "only one value occurs"

    def alpha(self) -> float:
        """NaN where it is undefined."""
        if self.undefined_reason():
            return np.nan
        observed = (self.within / (self.size - 1)).sum()
        return float(1 - (1 - 1 / self.size.sum()) * observed / self.to_pool.sum())

    def interval(self, item_keys: Keys) -> tuple[float, float]:
        """A 95% bootstrap interval of alpha over items; NaN for fewer than two items."""
        if self.undefined_reason() or len(self.size) < 2:
            return np.nan, np.nan
        n_blocks = min(len(self.size), _BLOCKS)
        if len(self.size) > 100 * _BLOCKS:  # enough for the hashes alone to fill blocks evenly
            block = (item_keys % np.uint64(n_blocks)).astype(np.int64)
        else:
            block = np.argsort(np.argsort(item_keys)) % n_blocks
        drawn = np.random.default_rng(0).integers(0, n_blocks, (_RESAMPLES, n_blocks))
        size, observed, to_pool = (
            totals(block, n_blocks, sums)[drawn].sum(axis=1)
            for sums in (self.size, self.within / (self.size - 1), self.to_pool)
        )
        # Both votes of a chance pair come from the resample, so its ratio to the pool is squared.
        expected = (to_pool / size) ** 2 / (self.to_pool.sum() / self.size.sum())
        low, high = np.nanquantile(
            1 - (1 - 1 / size) * ratio(observed / size, expected), [0.025, 0.975]
        )
        return float(low), float(high)
