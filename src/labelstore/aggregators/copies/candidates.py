"""Groups of annotators who agree with each other clearly more than with anyone else."""

from typing import NamedTuple

import numpy as np

from labelstore.kernels.grouping import distinct, totals
from labelstore.kernels.hashing import uniform
from labelstore.kernels.pairs import MOST_DISCORD, ByAnnotator, close_pairs
from labelstore.records import Codes, Floats, Mask, Votes

MOST_CANDIDATES = 2000
EXACT = 0.04
"""Independent annotators, however good, seldom have a discord (1 - kappa) this low."""
_APART = 0.8  # a group's discord is under this share of that with the closest outsider
_LEVELS = MOST_DISCORD * _APART ** np.arange(24)[::-1]
_PAIRS_PER_VOTE, _FEWEST_PAIRS = 10, 20_000_000
_LARGEST_PANEL = 2000
_SAMPLE_SEED = 2**34


class _Candidate(NamedTuple):
    """Sorts by plausibility: exact copies, then groups that nobody else agrees with, then size."""

    is_loose: bool
    has_neighbour: bool
    size: int
    discord: float
    members: Codes


def candidates(votes: Votes, index: ByAnnotator) -> list[Codes]:
    """Groups that may be copies, the likeliest first. One group may lie inside another.

    The order matters. Until a large group of bots is counted once, the honest annotators look like
    copies too, since they agree with each other and not with the bots.
    """
    one, other, discord = close_pairs(votes, index, _affordable_items(votes))
    group, found = np.arange(votes.n_annotators, dtype=np.int32), []
    for level in _LEVELS:
        close = discord <= level
        joining = close & (group[one] != group[other])
        if joining.any():
            group = _connected(group, one[joining], other[joining])
            grown = np.unique(group[one[joining]])
            found += _standing_apart(grown, level, group, one, other, discord)
    found.sort(key=lambda candidate: candidate[:-1])
    groups = [candidate.members for candidate in found]
    groups += _closest_pairs(votes.n_annotators, one, other, discord)
    return list({group.tobytes(): group for group in groups}.values())[:MOST_CANDIDATES]


def _closest_pairs(n_annotators: int, one: Codes, other: Codes, discord: Floats) -> list[Codes]:
    """Each annotator with their closest partner, if that one stands out. The closest come first.

    Clustering misses an inexact copy of a good annotator, who is no closer to the original than
    other good annotators are.
    """
    ends, both = np.append(one, other), np.tile(discord, 2)
    closest = np.ones(n_annotators)
    np.minimum.at(closest, ends, both)
    usual = totals(ends, n_annotators, both) / np.maximum(totals(ends, n_annotators), 1)
    pairs = distinct(
        np.flatnonzero((both == closest[ends]) & (both < _APART**2 * usual[ends]))
        % max(len(one), 1)
    )
    pairs = pairs[np.argsort(discord[pairs], kind="stable")[:MOST_CANDIDATES]]
    return list(np.column_stack([one, other])[pairs])


def _affordable_items(votes: Votes) -> Mask:
    """All items, or a sample of them where their pairs of votes are too many."""
    size = np.diff(votes.offsets)
    size = size * (size <= _LARGEST_PANEL)
    share = max(_PAIRS_PER_VOTE * len(votes), _FEWEST_PAIRS) / max(size @ size / 2, 1)
    sampled = True if share >= 1 else uniform(votes.item_keys, _SAMPLE_SEED) < share
    affordable: Mask = (size > 1) & sampled
    return affordable


def _connected(group: Codes, one: Codes, other: Codes) -> Codes:
    """Per annotator, the lowest code in their group, once these pairs have joined their groups."""
    group = group.copy()
    while (apart := group[one] != group[other]).any():
        ends = group[one[apart]], group[other[apart]]
        np.minimum.at(group, np.maximum(*ends), np.minimum(*ends))
        while (group[group] != group).any():
            group = group[group]
    return group


def _standing_apart(
    grown: Codes, level: float, group: Codes, one: Codes, other: Codes, discord: Floats
) -> list[_Candidate]:
    inside, n_groups = group[one] == group[other], len(group)
    within = totals(group[one[inside]], n_groups, discord[inside])[grown]
    within /= totals(group[one[inside]], n_groups)[grown]
    closest = np.ones(n_groups)
    for end in (one, other):
        np.minimum.at(closest, group[end[~inside]], discord[~inside])
    closest, size = closest[grown], totals(group, n_groups).astype(int)[grown]
    order = np.argsort(group, kind="stable").astype(np.int32)
    kept = np.flatnonzero(np.minimum(within, level) < _APART * closest)
    kept = kept[np.argsort(within[kept], kind="stable")[:MOST_CANDIDATES]]
    return [
        _Candidate(
            within[at] > EXACT, closest[at] < 1, size[at], within[at], order[start:][: size[at]]
        )
        for start, at in zip(group[order].searchsorted(grown[kept]), kept, strict=True)
    ]
