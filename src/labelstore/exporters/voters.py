"""Votes for libraries that need a name on each."""

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_strings
from labelstore.exporters.dataset import Dataset
from labelstore.kernels.grouping import ranges
from labelstore.kernels.hashing import text_keys
from labelstore.records import NONE, Codes, Offsets


class Voters:
    """The annotators, and after them stand-ins: `anonymous 2` casts an item's second such vote."""

    def __init__(self, dataset: Dataset) -> None:
        assert dataset.votes is not None and dataset.annotators is not None
        self._dataset, self._votes = dataset, dataset.votes
        self._n_named = len(dataset.annotators)
        so_far = np.cumulative_sum(self._votes.number == NONE, include_initial=True)
        most = int(np.diff(so_far[self._votes.offsets]).max(initial=0))
        # No annotator's name starts with a blank, should one be called "anonymous 1".
        taken = any(name.startswith("anonymous ") for name in dataset.annotators.to_pylist())
        stand_ins = [f"{' ' * taken}anonymous {number + 1}" for number in range(most)]
        self.names: pa.Array = pa.concat_arrays([dataset.annotators, to_strings(stand_ins)])

    def votes_on(self, rows: Codes) -> tuple[Offsets, Codes, Codes]:
        """For each vote on these rows of the items: its place in `rows`, voter and label."""
        item_ids = self._dataset.item_ids(rows)
        counts, label, annotator = self._votes.take(item_ids)
        # An item's anonymous votes come first, in the order of their labels. Turning them by the
        # item's name keeps a stand-in from always giving the first class.
        places = np.arange(len(rows)).repeat(counts)
        n_anonymous = np.bincount(places[annotator == NONE], minlength=len(rows))
        n_seats = n_anonymous.clip(1)
        turn = text_keys(self._dataset.column("item", rows)) % n_seats.astype(np.uint64)
        seat = ranges(turn.astype(np.int64), counts) % n_seats[places]
        voter = np.where(annotator == NONE, self._n_named + seat, annotator)
        return places, voter.astype(np.int32), label
