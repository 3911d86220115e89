"""Finding items whose content is the same, or nearly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelstore.models.base import Rows
from labelstore.records import Floats, Mask

_BLOCK = 1024
_SORTS = 4
_MOST_COLUMNS = 1024
_NEAR = 0.3  # of the median distance to a nearest neighbour
_BY_CHANCE = 1e-4


def across(content: NDArray[Any], side: NDArray[np.integer]) -> tuple[Rows, Rows, Floats]:
    """Rows with a near-duplicate of lower `side`, the closest such row, and their distance.

    A distance is a share of the usual distance from an item to its nearest neighbour: 0 for a
    copy. Rows are compared within blocks of a few random sorts that keep like rows together, so
    the time is linear; beyond one block a pair may be missed, though hardly ever an exact copy.
    """
    points = content.reshape(len(content), -1)
    points = points[:, :: -(-points.shape[1] // _MOST_COLUMNS)]
    sampled = slice(None, None, -(-len(points) // (4 * _BLOCK)))
    sample = points[sampled]
    mean, spread = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)

    def standardised(rows: Rows) -> Floats:
        scaled: Floats = ((points[rows] - mean) * scale).astype(np.float32)
        return scaled

    everything = np.arange(len(points))
    blocks = np.array_split(everything, -(-len(points) // _BLOCK))
    planes = np.random.default_rng(0).standard_normal((points.shape[1], 32 * _SORTS), np.float32)
    signs = np.concatenate([np.packbits(standardised(b) @ planes > 0, axis=1) for b in blocks])
    nearest, closest = np.full(len(points), np.inf), np.full(len(points), np.inf)
    partner = everything.copy()
    # Rows of the lowest side have no partner to find; a sample of them sets the usual distance.
    asking = side > side.min()
    asking[sampled] = True
    for turn, codes in enumerate(signs.view(">u4").T):
        # Each sort shifts the block boundaries, so that a pair split by one meets in another.
        order = np.roll(np.argsort(codes, kind="stable"), turn * _BLOCK // _SORTS)
        for others in (order[block] for block in blocks):
            rows, squared = others[asking[others]], _squared(standardised(others), asking[others])
            apart = np.where(squared > 1e-4 * len(scale), squared, np.inf)
            nearest[rows] = np.minimum(nearest[rows], apart.min(axis=1))
            squared[side[others] >= side[rows, None]] = np.inf
            closer = squared.min(axis=1) < closest[rows]
            closest[rows[closer]] = squared[closer].min(axis=1)
            partner[rows[closer]] = others[squared[closer].argmin(axis=1)]

    paired = np.flatnonzero(np.isfinite(closest))
    usual = np.sqrt(np.median(nearest[sampled]))
    gaps = [
        np.linalg.norm(standardised(rows) - standardised(partner[rows]), axis=1)
        for rows in np.array_split(paired, len(blocks))
    ]
    distance = np.concatenate(gaps) / usual
    # Among few features, unrelated items often come close.
    near = distance <= min(_NEAR, _BY_CHANCE ** (1 / max(int(np.count_nonzero(scale)), 1)))
    return paired[near], partner[paired[near]], distance[near]


def _squared(points: Floats, asking: Mask) -> Floats:
    """[asking point, point]: their squared distance."""
    lengths = np.square(points).sum(axis=1)
    squared: Floats = lengths[asking, None] + lengths - 2 * points[asking] @ points.T
    return squared
