"""Cohen's kappa for pairs of annotators who share enough items."""

import numpy as np
import pyarrow as pa

from labelstore.arrays import table
from labelstore.kernels.grouping import distinct_pairs, offsets_of, ranges, ratio, totals
from labelstore.kinds.measures.annotators import per_annotator
from labelstore.records import Offsets, Votes

MIN_SHARED_ITEMS = 10
MAX_ANNOTATORS = 200
_MAX_PAIRS_OF_VOTES = 4_000_000


def pair_stats(votes: Votes) -> pa.Table:
    """A row for each pair, lower code first, among the busiest annotators."""
    votes = _of_the_busiest(votes)
    one, other = vote_pairs(votes)
    first, second, pair = distinct_pairs(
        votes.annotator[one], votes.annotator[other], votes.n_annotators
    )
    n_items = totals(pair, len(first))
    agreement = totals(pair, len(first), votes.label[one] == votes.label[other]) / n_items

    both = np.concatenate([votes.label[one], votes.label[other]])
    margin_pair, _, margin = distinct_pairs(np.tile(pair, 2), both, len(votes.labels))
    by_one, by_other = (totals(half, len(margin_pair)) for half in np.split(margin, 2))
    chance = totals(margin_pair, len(first), by_one * by_other) / n_items**2

    enough = n_items >= MIN_SHARED_ITEMS
    return table(
        annotator=first[enough],
        other_annotator=second[enough],
        n_items=n_items[enough].astype(np.int64),
        agreement=agreement[enough],
        kappa=ratio(agreement - chance, 1 - chance)[enough],
    )


def vote_pairs(votes: Votes) -> tuple[Offsets, Offsets]:
    """The positions of every two votes on one item, the earlier first."""
    position = np.arange(len(votes))
    n_later = votes.offsets[votes.item + 1] - position - 1
    return position.repeat(n_later), ranges(position + 1, n_later)


def _of_the_busiest(votes: Votes) -> Votes:
    """Their votes, on a sample of the items if there would be too many pairs."""
    n_votes = per_annotator(votes)
    is_busy = np.zeros(votes.n_annotators + 1, bool)  # the last stands for anonymous votes
    is_busy[np.argsort(-n_votes, kind="stable")[:MAX_ANNOTATORS]] = True
    votes = votes.select(is_busy[votes.annotator])
    size = np.diff(offsets_of(votes.item, votes.n_items))
    n_pairs = int((size * (size - 1) // 2).sum())
    sampled = votes.item_keys % np.uint64(n_pairs // _MAX_PAIRS_OF_VOTES + 1) == 0
    return votes.select((sampled & (size > 1))[votes.item])
