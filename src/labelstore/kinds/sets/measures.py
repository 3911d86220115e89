"""Agreement on multi-label votes: Jaccard similarity, and each class as a yes-or-no question."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelstore.arrays import table
from labelstore.kernels.grouping import (
    Integers,
    distinct,
    distinct_pairs,
    offsets_of,
    ranges,
    ratio,
    totals,
)
from labelstore.kernels.tally import Tally, tally
from labelstore.kinds.sets.ticks import Members, TickTally
from labelstore.measures.alpha import Disagreement
from labelstore.measures.annotators import annotator_columns, favoured
from labelstore.measures.pairs import pair_stats
from labelstore.measures.scored import Scored, Scores, groups_of
from labelstore.measures.summary import task_stats
from labelstore.records import NONE, Codes, Floats, Measures, MethodOptions, Votes

_POOL = 2000  # distinct sets that chance agreement is measured against; beyond it, a sample
_PARTS = 20


def measure(votes: Votes, everyone: Votes, gold: Codes, options: MethodOptions) -> Measures:
    """Statistics of people's `votes`; `everyone` adds the machines'."""
    members, cells, groups = Members.of(votes.labels), tally(votes), groups_of(votes, everyone)
    size = np.diff(votes.offsets)
    paired = size > 1
    support = _support(groups[0], cells, cells, members)
    agreement = _agreement(votes, cells, support)
    pooled = totals(cells.label, len(votes.labels), cells.count * paired[cells.item])
    chance = _chance(np.flatnonzero(pooled), pooled, members)
    to_pool = totals(cells.item, votes.n_items, cells.count * (1 - chance[cells.label]))
    within = size * (size - 1) * (1 - agreement)
    disagreement = Disagreement(size[paired], within[paired], to_pool[paired])
    ticks = TickTally.of(votes, members)

    def scores(scored: Scored) -> Scores:
        given = scored.votes
        if scored.own:
            seconded, by_chance = support[cells.cell], chance
        else:
            theirs = tally(given)
            seconded = _support(scored, theirs, cells, members)[theirs.cell]
            by_chance = _chance(distinct(given.label), pooled, members)
        is_right = gold[given.item] == given.label
        return Scores(
            scored, seconded, by_chance[given.label], is_right, _favourites(scored, ticks, members)
        )

    share = ticks.count / size[ticks.item]
    entropy = -share * np.log(share) - (1 - share) * np.log(np.where(share < 1, 1 - share, 1))
    compared = ticks.count * paired[ticks.item]
    seconded = compared * (ticks.count - 1) / np.maximum(size - 1, 1)[ticks.item]

    def per_class(values: NDArray[Any]) -> Floats:
        return totals(ticks.label, votes.n_classes, values)

    agreement_all = agreement
    if len(everyone) > len(votes):
        all_cells = tally(everyone)
        all_support = _support(Scored(everyone, everyone), all_cells, all_cells, members)
        agreement_all = _agreement(everyone, all_cells, all_support)
    return Measures(
        agreement=agreement,
        agreement_all=agreement_all,
        entropy=ratio(
            totals(ticks.item, votes.n_items, entropy), max(votes.n_classes, 1) * (size > 0)
        ),
        tables={
            "nda_counts": table(item=ticks.item, label=ticks.label, votes=ticks.count),
            "annotator_stats": table(**annotator_columns(gold, *map(scores, groups))),
            "class_stats": table(
                label=np.arange(votes.n_classes, dtype=np.int32),
                n_votes=per_class(ticks.count).astype(np.int64),
                agreement=ratio(per_class(seconded), per_class(compared)),
            ),
            "pair_stats": pair_stats(groups),
            "task_stats": task_stats(
                votes, disagreement, raw_agreement=ratio(agreement[paired].sum(), paired.sum())
            ),
        },
    )


def _support(scored: Scored, cells: Tally, people: Tally, members: Members) -> Floats:
    """Per cell of the scored votes: their mean similarity to people's other votes on the item."""
    bounds = offsets_of(people.item, scored.votes.n_items)
    start, stop = bounds[cells.item], bounds[cells.item + 1]
    to_all = members.similarity(cells.label, start, stop, people.label, people.count * 1.0)
    support: Floats = (to_all - scored.own) / np.maximum(scored.n_others, 1)[cells.item]
    return support


def _agreement(votes: Votes, cells: Tally, support: Floats) -> Floats:
    size = np.diff(votes.offsets)
    return ratio(totals(cells.item, votes.n_items, cells.count * support), size * (size > 1))


def _chance(wanted: Integers, count: Floats, members: Members) -> Floats:
    """Per set: its mean similarity to a pool that holds each set `count` times; 0 if not wanted."""
    sets, pool = wanted.astype(np.int32), np.flatnonzero(count).astype(np.int32)
    weight = count[pool]
    start, stop = np.zeros(len(sets), np.int64), np.full(len(sets), len(pool))
    if len(pool) > _POOL:
        # Each part is an even sample. A rare set is compared with only one; the errors average out.
        spaced = (np.arange(_POOL).reshape(-1, _PARTS).T.ravel() + 0.5) * weight.sum() / _POOL
        pool, weight = pool[np.cumsum(weight).searchsorted(spaced)], np.ones(_POOL)
        is_rare, part = count[sets] < _PARTS, _POOL // _PARTS
        start = np.arange(len(sets)) % _PARTS * part * is_rare
        stop = start + np.where(is_rare, part, _POOL)
    reached = np.cumulative_sum(weight, include_initial=True)
    chance = np.zeros(len(count))
    chance[sets] = members.similarity(sets, start, stop, pool, weight)
    chance[sets] /= np.maximum(reached[stop] - reached[start], 1)
    return chance


def _favourites(scored: Scored, ticks: TickTally, members: Members) -> dict[str, NDArray[Any]]:
    """Each annotator's ticks of a class, against how often the others on their items ticked it."""
    votes = scored.votes.select(scored.compared & (scored.votes.annotator != NONE))
    bounds = offsets_of(ticks.item, votes.n_items)
    n_cells, each = np.diff(bounds)[votes.item], 1 / scored.n_others[votes.item]
    cell = ranges(bounds[votes.item], n_cells)
    vote, ticked = members.expand(votes.label)
    who, label, entry = distinct_pairs(
        np.concatenate([votes.annotator[vote], votes.annotator.repeat(n_cells)]),
        np.concatenate([ticked, ticks.label[cell]]),
        votes.n_classes,
    )
    given, seen = np.split(entry, [len(vote)])
    expected = totals(seen, len(who), ticks.count[cell] * each.repeat(n_cells))
    expected -= scored.own * totals(given, len(who), each[vote])
    return favoured(who, label, totals(given, len(who)), expected, votes.n_annotators)
