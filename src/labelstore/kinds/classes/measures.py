"""Agreement on class labels, in time and memory linear in the votes."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from labelstore.arrays import table
from labelstore.kernels.grouping import distinct_pairs, ratio, totals
from labelstore.kernels.tally import Tally, tally
from labelstore.kinds.classes.confusion import confusion
from labelstore.measures.alpha import Disagreement
from labelstore.measures.annotators import annotator_columns
from labelstore.measures.pairs import pair_stats
from labelstore.measures.scored import Scored, Scores, groups_of
from labelstore.measures.summary import task_stats
from labelstore.records import Codes, Floats, Labels, Measures, MethodOptions, Votes


def measure(votes: Votes, everyone: Votes, gold: Codes, options: MethodOptions) -> Measures:
    """Statistics of people's `votes`; `everyone` adds the machines'."""
    cells, groups = tally(votes), groups_of(votes, everyone)
    beside = ThreadPoolExecutor(1)  # the confusions take as long as all the rest
    confused = beside.submit(confusion, groups, cells)
    beside.shutdown(wait=False)

    size = np.diff(votes.offsets)
    n_others = size[cells.item] - 1
    share = cells.count / (n_others + 1)
    entropy = totals(cells.item, votes.n_items, -share * np.log(share))
    agreement = _largest_share(votes, cells)

    support = (cells.count - 1) / np.maximum(n_others, 1)  # among the item's other votes
    pooled = totals(cells.label, votes.n_classes, cells.count * (n_others > 0))
    chance = (pooled / max(pooled.sum(), 1)).astype(np.float32)

    def scores(scored: Scored) -> Scores:
        given = scored.votes
        seconded = (
            support.astype(np.float32)[cells.cell] if scored.own else _shares(given, cells, share)
        )
        return Scores(scored, seconded, chance[given.label], gold[given.item] == given.label)

    annotators = annotator_columns(gold, *map(scores, groups))
    pairs, summary = pair_stats(groups), _coefficients(votes, cells, share, pooled)
    confusion_counts, favourites = confused.result()
    return Measures(
        agreement=agreement,
        agreement_all=(
            agreement if len(everyone) == len(votes) else _largest_share(everyone, tally(everyone))
        ),
        entropy=np.where(size > 0, entropy, np.nan),
        tables={
            "nda_counts": table(item=cells.item, label=cells.label, votes=cells.count),
            "annotator_stats": table(**annotators, **favourites),
            "confusion_counts": confusion_counts,
            "class_stats": table(
                label=np.arange(votes.n_classes, dtype=np.int32),
                n_votes=totals(cells.label, votes.n_classes, cells.count).astype(np.int64),
                agreement=ratio(
                    totals(cells.label, votes.n_classes, cells.count * support), pooled
                ),
            ),
            "pair_stats": pairs,
            "task_stats": summary,
        },
    )


def _shares(machines: Votes, cells: Tally, share: Floats) -> Floats:
    """Per machine vote: the share of the people on its item who gave the same class."""
    _, _, cell = distinct_pairs(
        np.concatenate([machines.item, cells.item]),
        np.concatenate([machines.label, cells.label]),
        machines.n_classes,
    )
    given, by_people = np.split(cell, [len(machines)])
    return totals(by_people, len(cell), share).astype(np.float32)[given]


def _largest_share(votes: Votes, cells: Tally) -> Floats:
    size = np.diff(votes.offsets)
    largest = np.zeros(votes.n_items, np.int32)
    np.maximum.at(largest, cells.item, cells.count)
    return ratio(largest, size * (size > 1))


def _coefficients(votes: Votes, cells: Tally, share: Floats, pooled: Floats) -> pa.Table:
    """Krippendorff's alpha; Fleiss' kappa and AC1 in Gwet's forms for unequal raters."""
    paired = np.diff(votes.offsets) > 1
    size = np.diff(votes.offsets)[paired]
    pool = pooled / max(pooled.sum(), 1)

    def summed(per_cell: Floats) -> Floats:
        return totals(cells.item, votes.n_items, cells.count * per_cell)[paired]

    def on_a_line(position: Floats) -> Disagreement:
        centred = (position - (pool * position).sum())[cells.label]
        squares, spread = summed(centred**2), summed(centred)
        variance = ratio(squares.sum(), size.sum())
        return Disagreement(size, 2 * (size * squares - spread**2), squares + size * variance)

    nominal = Disagreement(
        size, size**2 - summed(cells.count * 1.0), summed((1 - pool)[cells.label])
    )
    raw_agreement = ratio((1 - nominal.within / (size * (size - 1))).sum(), len(size))
    mean_share = totals(cells.label, votes.n_classes, share)
    chance = ratio((mean_share**2).sum(), mean_share.sum() ** 2)
    gwet_chance = ratio(1 - chance, np.count_nonzero(mean_share) - 1)
    kappa = ratio(raw_agreement - chance, 1 - chance)
    coefficients: dict[str, Any] = {
        "raw_agreement": raw_agreement,
        "alpha_nominal": nominal.alpha(),
        "fleiss_kappa": np.nan if nominal.undefined_reason() else kappa,
        "gwet_ac1": ratio(raw_agreement - gwet_chance, 1 - gwet_chance),
    }
    if not votes.labels.ordered:
        return task_stats(votes, nominal, **coefficients)
    ordinal = on_a_line(np.cumsum(pooled) - pooled / 2)
    interval = on_a_line(_scale(votes.labels))
    return task_stats(
        votes,
        ordinal,
        **coefficients,
        alpha_ordinal=ordinal.alpha(),
        alpha_interval=interval.alpha(),
    )


def _scale(labels: Labels) -> Floats:
    """Where ordered classes lie: at their names if all are numbers, else one step apart."""
    steps = np.arange(labels.n_classes, dtype=float)
    try:
        numbers = np.array(labels.texts[: labels.n_classes].to_pylist(), float)
    except ValueError:
        return steps
    return numbers if np.isfinite(numbers).all() else steps
