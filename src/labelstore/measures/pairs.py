"""Cohen's kappa for pairs of annotators who share enough items."""

import numpy as np
import pyarrow as pa

from labelstore.arrays import table
from labelstore.kernels.grouping import distinct_pairs, ranges, ratio, totals
from labelstore.measures.annotators import per_annotator
from labelstore.measures.scored import Scored
from labelstore.records import Offsets, Votes

MIN_SHARED_ITEMS = 10
MAX_ANNOTATORS = 200
_MAX_PAIRS_OF_VOTES = 4_000_000


def pair_stats(groups: list[Scored]) -> pa.Table:
    """A row for each pair, lower code first: the busiest of each group with the busiest people."""
    people = _of_the_busiest(groups[0].people)
    return pa.concat_tables(
        _kappas(Scored(people if group.own else _of_the_busiest(group.votes), people))
        for group in groups
    )


def _kappas(scored: Scored) -> pa.Table:
    votes, people = scored.votes, scored.people
    one, other = _vote_pairs(scored)
    first, second, pair = distinct_pairs(
        votes.annotator[one], people.annotator[other], votes.n_annotators
    )
    n_items = totals(pair, len(first))
    agreement = totals(pair, len(first), votes.label[one] == people.label[other]) / n_items

    both = np.concatenate([votes.label[one], people.label[other]])
    margin_pair, _, margin = distinct_pairs(np.tile(pair, 2), both, len(votes.labels))
    by_one, by_other = (totals(half, len(margin_pair)) for half in np.split(margin, 2))
    chance = totals(margin_pair, len(first), by_one * by_other) / n_items**2

    # Where machines' votes count, one name may have a vote of each kind on an item.
    enough = (n_items >= MIN_SHARED_ITEMS) & (first != second)
    return table(
        annotator=np.minimum(first, second)[enough],
        other_annotator=np.maximum(first, second)[enough],
        n_items=n_items[enough].astype(np.int64),
        agreement=agreement[enough],
        kappa=ratio(agreement - chance, 1 - chance)[enough],
    )


def _vote_pairs(scored: Scored) -> tuple[Offsets, Offsets]:
    """The positions of each pair of a scored vote and a person's vote on the same item.

    If there would be too many pairs, they come from a sample of the items.
    """
    votes, offsets = scored.votes, scored.people.offsets
    n_pairs = int(np.diff(votes.offsets) @ scored.n_others) // (1 + scored.own)
    sampled = votes.item_keys % np.uint64(n_pairs // _MAX_PAIRS_OF_VOTES + 1) == 0
    position = np.flatnonzero(sampled[votes.item] & scored.compared)
    item = votes.item[position]
    start = position + 1 if scored.own else offsets[item]
    n_partners = offsets[item + 1] - start
    return position.repeat(n_partners), ranges(start, n_partners)


def _of_the_busiest(votes: Votes) -> Votes:
    n_votes = per_annotator(votes)
    is_busy = np.zeros(votes.n_annotators + 1, bool)  # the last stands for anonymous votes
    is_busy[np.argsort(-n_votes, kind="stable")[:MAX_ANNOTATORS]] = True
    return votes.select(is_busy[votes.annotator])
