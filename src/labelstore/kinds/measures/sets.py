"""Agreement on multi-label votes: Jaccard similarity, and each class as a yes-or-no question."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelstore.arrays import table
from labelstore.kernels.grouping import distinct_pairs, offsets_of, ratio, totals
from labelstore.kernels.sets import Members, Ticks
from labelstore.kernels.tally import Tally, tally
from labelstore.kinds.measures.alpha import Disagreement
from labelstore.kinds.measures.annotators import annotator_columns, favoured
from labelstore.kinds.measures.pairs import pair_stats
from labelstore.kinds.measures.summary import task_stats
from labelstore.records import NONE, Codes, Floats, Measures, MethodOptions, Votes

_POOL = 2000  # distinct sets that chance agreement is measured against; beyond it, a sample
_PARTS = 20


def measure(votes: Votes, everyone: Votes, gold: Codes, options: MethodOptions) -> Measures:
    """Statistics of people's `votes`; `everyone` adds the machines'."""
    members, cells = Members.of(votes.labels), tally(votes)
    size = np.diff(votes.offsets)
    paired = size > 1
    support = _support(votes, cells, members)
    agreement = _agreement(votes, cells, support)
    chance = _chance(cells.label, cells.count * paired[cells.item], members)
    to_pool = totals(cells.item, votes.n_items, cells.count * (1 - chance))
    within = size * (size - 1) * (1 - agreement)
    disagreement = Disagreement(size[paired], within[paired], to_pool[paired])
    annotators = annotator_columns(
        votes,
        agreement=support[cells.cell],
        chance=chance[cells.cell],
        gold=gold[votes.item] == votes.label,
        has_gold=(gold != NONE)[votes.item],
    )

    ticks = Ticks.of(votes, members)
    share = ticks.count / size[ticks.item]
    entropy = -share * np.log(share) - (1 - share) * np.log(np.where(share < 1, 1 - share, 1))
    compared = ticks.count * paired[ticks.item]
    seconded = compared * (ticks.count - 1) / np.maximum(size - 1, 1)[ticks.item]

    def per_class(values: NDArray[Any]) -> Floats:
        return totals(ticks.label, votes.n_classes, values)

    agreement_all = agreement
    if len(everyone) > len(votes):
        all_cells = tally(everyone)
        agreement_all = _agreement(everyone, all_cells, _support(everyone, all_cells, members))
    return Measures(
        agreement=agreement,
        agreement_all=agreement_all,
        entropy=ratio(
            totals(ticks.item, votes.n_items, entropy), max(votes.n_classes, 1) * (size > 0)
        ),
        tables={
            "nda_counts": table(item=ticks.item, label=ticks.label, votes=ticks.count),
            "annotator_stats": table(**annotators, **_favourites(votes, ticks)),
            "class_stats": table(
                label=np.arange(votes.n_classes, dtype=np.int32),
                n_votes=per_class(ticks.count).astype(np.int64),
                agreement=ratio(per_class(seconded), per_class(compared)),
            ),
            "pair_stats": pair_stats(votes),
            "task_stats": task_stats(
                votes, disagreement, raw_agreement=ratio(agreement[paired].sum(), paired.sum())
            ),
        },
    )


def _support(votes: Votes, cells: Tally, members: Members) -> Floats:
    """Per cell: a vote's mean similarity to the item's other votes."""
    bounds = offsets_of(cells.item, votes.n_items)
    start, stop = bounds[cells.item], bounds[cells.item + 1]
    with_itself = members.similarity(cells.label, start, stop, cells.label, cells.count * 1.0)
    support: Floats = (with_itself - 1) / np.maximum(np.diff(votes.offsets) - 1, 1)[cells.item]
    return support


def _agreement(votes: Votes, cells: Tally, support: Floats) -> Floats:
    size = np.diff(votes.offsets)
    return ratio(totals(cells.item, votes.n_items, cells.count * support), size * (size > 1))


def _chance(label: Codes, pooled: NDArray[Any], members: Members) -> Floats:
    """For each of these sets, its mean similarity to a pool that holds it `pooled` times."""
    count = totals(label, len(members.offsets) - 1, pooled)
    sets = np.flatnonzero(count).astype(np.int32)
    pool, weight = sets, count[sets]
    start, stop = np.zeros(len(sets), np.int64), np.full(len(sets), len(sets))
    if len(sets) > _POOL:
        # Each part is an even sample. A rare set meets one, and its error is lost among the others.
        spaced = (np.arange(_POOL).reshape(-1, _PARTS).T.ravel() + 0.5) * weight.sum() / _POOL
        pool, weight = sets[np.cumsum(weight).searchsorted(spaced)], np.ones(_POOL)
        is_rare, part = count[sets] < _PARTS, _POOL // _PARTS
        start = np.arange(len(sets)) % _PARTS * part * is_rare
        stop = start + np.where(is_rare, part, _POOL)
    reached = np.cumulative_sum(weight, include_initial=True)
    chance = np.zeros(len(count))
    chance[sets] = members.similarity(sets, start, stop, pool, weight)
    chance[sets] /= reached[stop] - reached[start]
    return chance[label]


def _favourites(votes: Votes, ticks: Ticks) -> dict[str, NDArray[Any]]:
    """Each annotator's ticks of a class, against how often the others on their items ticked it."""
    votes_each = np.diff(votes.offsets)[ticks.item]
    cell, vote, ticked = ticks.answers(votes)
    compared = (votes.annotator[vote] != NONE) & (votes_each > 1)[cell]
    cell, vote, ticked = cell[compared], vote[compared], ticked[compared]
    who, label, entry = distinct_pairs(votes.annotator[vote], ticks.label[cell], votes.n_classes)
    expected = totals(entry, len(who), (ticks.count[cell] - ticked) / (votes_each[cell] - 1))
    return favoured(who, label, totals(entry, len(who), ticked), expected, votes.n_annotators)
