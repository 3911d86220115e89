"""Votes for libraries that need an annotator's name on every vote."""

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_strings
from labelstore.exporters.dataset import Dataset
from labelstore.kernels.grouping import ranges
from labelstore.kernels.hashing import text_keys
from labelstore.records import NONE, Codes, Offsets


class NamedVotes:
    """An item's anonymous votes are named `anonymous 1`, `anonymous 2` and so on."""

    def __init__(self, dataset: Dataset) -> None:
        assert dataset.votes is not None and dataset.annotators is not None
        self._dataset, self._votes = dataset, dataset.votes
        self._n_named = len(dataset.annotators)
        so_far = np.cumulative_sum(self._votes.number == NONE, include_initial=True)
        most = int(np.diff(so_far[self._votes.offsets]).max(initial=0))
        # If a real annotator has such a name, ours get a leading blank, which no real name has.
        taken = any(name.startswith("anonymous ") for name in dataset.annotators.to_pylist())
        made_up = [f"{' ' * taken}anonymous {number + 1}" for number in range(most)]
        self.names: pa.Array = pa.concat_arrays([dataset.annotators, to_strings(made_up)])

    def votes_on(self, rows: Codes) -> tuple[Offsets, Codes, Codes]:
        """For each vote on these items: its index in `rows`, its index in `names`, its label."""
        item_ids = self._dataset.item_ids(rows)
        counts, label, annotator = self._votes.take(item_ids)
        # An item's anonymous votes come first, in the order of their labels. The names are
        # rotated by a hash of the item, or `anonymous 1` would always give the first class.
        places = np.arange(len(rows)).repeat(counts)
        n_anonymous = np.bincount(places[annotator == NONE], minlength=len(rows))
        n_names = n_anonymous.clip(1)
        shift = text_keys(self._dataset.column("item", rows)) % n_names.astype(np.uint64)
        number = ranges(shift.astype(np.int64), counts) % n_names[places]
        voter = np.where(annotator == NONE, self._n_named + number, annotator)
        return places, voter.astype(np.int32), label
