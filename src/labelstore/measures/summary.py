"""The one row of `task_stats`."""

from typing import SupportsFloat

import numpy as np
import pyarrow as pa

from labelstore.arrays import table, to_strings
from labelstore.measures.alpha import Disagreement
from labelstore.measures.annotators import per_annotator
from labelstore.records import Votes


def task_stats(votes: Votes, disagreement: Disagreement, **figures: SupportsFloat) -> pa.Table:
    """Counts of items, annotators and votes; alpha with its interval; the kind's own figures."""
    size = np.diff(votes.offsets)
    low, high = disagreement.interval(votes.item_keys[size > 1])
    figures |= {"alpha": disagreement.alpha(), "alpha_low": low, "alpha_high": high}
    reason = disagreement.undefined_reason()
    if reason is None and np.isnan(low):
        reason = "no interval: only one item has two votes"
    return table(
        n_items=np.array([np.count_nonzero(size)]),
        n_annotators=np.array([np.count_nonzero(per_annotator(votes))]),
        n_votes=np.array([len(votes)]),
        **{name: np.array([float(value)]) for name, value in figures.items()},
        undefined_reason=to_strings([reason]),
    )
