"""Which pairs of annotators nearly always agree, found without a table of annotators squared."""

from dataclasses import dataclass

import numpy as np

from labelstore.kernels.compiled import in_threads, kernel
from labelstore.kernels.grouping import offsets_of, ranges
from labelstore.kernels.prefetch import prefetch
from labelstore.records import Codes, Floats, Mask, Offsets, Votes

MOST_DISCORD = 0.7
_FEWEST_ITEMS = 10
_VOTES_PER_PART, _MOST_PARTS = 250_000, 8
_AHEAD = 16  # votes


@dataclass(frozen=True)
class ByAnnotator:
    """Annotator a's votes are at the `positions` from offsets[a] up to offsets[a + 1]."""

    offsets: Offsets
    positions: Codes

    @classmethod
    def of(cls, votes: Votes) -> "ByAnnotator":
        offsets = offsets_of(votes.annotator, votes.n_annotators + 1)[:-1]  # less the anonymous
        positions = np.empty(offsets[-1], np.int32)
        _place(votes.annotator, offsets[:-1].copy(), positions)
        return cls(offsets, positions)

    def votes_of(self, annotators: Codes) -> Codes:
        """Their votes' positions, one annotator after another."""
        start = self.offsets[annotators]
        return self.positions[ranges(start, self.offsets[annotators + 1] - start)]


def close_pairs(votes: Votes, index: ByAnnotator, compared: Mask) -> tuple[Codes, Codes, Floats]:
    """The pairs of annotators whose discord on the `compared` items is low, with an upper bound.

    Discord is 1 - kappa: their disagreements divided by the number that chance would give.
    """
    size = np.diff(votes.offsets)[compared]
    most = int(size @ (size - 1)) // (2 * _FEWEST_ITEMS)

    def compare(part: int) -> tuple[Codes, Floats]:
        pairs, discord = np.empty((most, 2), np.int32), np.empty(most)
        n_found = _compare(
            np.arange(part, votes.n_annotators, n_parts), index.offsets, index.positions,
            votes.offsets, votes.item, votes.annotator, votes.label,
            compared, np.zeros(len(votes.labels)), pairs, discord,
        )  # fmt: skip
        return pairs[:n_found].copy(), discord[:n_found].copy()

    n_parts = min(len(votes) // _VOTES_PER_PART + 1, _MOST_PARTS)
    pairs, discord = map(np.concatenate, zip(*in_threads(compare, range(n_parts)), strict=True))
    return pairs[:, 0], pairs[:, 1], discord


@kernel
def at_most(count: float) -> float:
    """An upper bound on a Poisson count's mean, wide enough for thousands of comparisons."""
    return float((np.sqrt(count) + 2.5) ** 2)


@kernel
def _place(annotator: Codes, free: Offsets, positions: Codes) -> None:
    for vote in range(len(annotator)):
        if annotator[vote] >= 0:
            positions[free[annotator[vote]]] = vote
            free[annotator[vote]] += 1


@kernel
def _compare(
    ones: Offsets,
    own_offsets: Offsets,
    positions: Codes,
    offsets: Offsets,
    item: Codes,
    annotator: Codes,
    label: Codes,
    compared: Mask,
    habit: Floats,
    pairs: Codes,
    discord: Floats,
) -> int:
    n_annotators, n_found = len(own_offsets) - 1, 0
    sums, met = np.zeros((n_annotators, 3)), np.empty(n_annotators, np.int32)
    for one in ones:
        own, n_met = positions[own_offsets[one] : own_offsets[one + 1]], 0
        if len(own) < _FEWEST_ITEMS:
            continue
        # These votes are scattered in memory, so this loop also prefetches for the next one.
        for at, vote in enumerate(own):
            ahead = own[min(at + _AHEAD, len(own) - 1)]
            for column in (item, annotator, label):
                prefetch(column, ahead)
            prefetch(offsets, item[own[min(at + _AHEAD // 2, len(own) - 1)]] + 1)
            habit[label[vote]] += 1 / len(own)
        for vote in own:
            # An item's votes are sorted by annotator, so each pair is met once.
            for later in range(vote + 1, offsets[item[vote] + 1] if compared[item[vote]] else 0):
                other = annotator[later]
                if sums[other, 0] == 0:
                    met[n_met] = other
                    n_met += 1
                sums[other, 0] += 1
                sums[other, 1] += label[later] != label[vote]
                sums[other, 2] += 1 - habit[label[later]]
        for other in met[:n_met]:
            n_items, disagreements, by_chance = sums[other, 0], sums[other, 1], sums[other, 2]
            if n_items >= _FEWEST_ITEMS and at_most(disagreements) < MOST_DISCORD * by_chance:
                pairs[n_found, 0], pairs[n_found, 1] = one, other
                discord[n_found] = at_most(disagreements) / by_chance
                n_found += 1
            sums[other, 0] = sums[other, 1] = sums[other, 2] = 0
        for vote in own:
            habit[label[vote]] = 0
    return n_found
