"""Telling a file's new annotations from those that the store has already."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import to_arrow, to_numpy
from labelstore.kernels.coding import row_keys
from labelstore.records import NONE, Mask
from labelstore.steps.ingest.rows import dense, is_null


class Repeats:
    """`offered` and `stored` have columns of the annotations; `stored` also has `stands`."""

    def __init__(self, offered: pa.Table, stored: pa.Table) -> None:
        # Keys are made for both at once, so that they compare. Offered rows come first.
        both = pa.concat_tables([offered, stored], promote_options="permissive")
        self._n_offered = len(offered)
        self._stands = to_numpy(both["stands"])
        self._value = to_numpy(both["value_id"], NONE)
        self._annotator = to_numpy(both["annotator_id"], NONE)
        self._accepted = is_null(both, "rejected")
        self._person = row_keys(
            to_numpy(both["item_id"]), self._annotator, to_numpy(both["machine"])
        )
        marks = dense(both, "made_at"), dense(both, "platform_id")
        self.identified: Mask = ((marks[0] != NONE) | (marks[1] != NONE))[: len(offered)]
        """Per offered row: whether it has a time or a platform's id."""
        keys = row_keys(self._person, self._value, self._accepted, *marks)
        self.matched = _matched(keys[: len(offered)], keys[len(offered) :])
        """Per offered row: whether a stored row is its equal, each stored row serving once."""

    def meets_stored(self) -> Mask:
        """Per offered row: whether it could replace a stored row, or be replaced by one."""
        n = self._n_offered
        is_traceable: Mask = (self._annotator[:n] != NONE) | self.identified
        return is_traceable & _among(self._person[:n], self._person[n:])

    def first_in_doubt(self) -> int | None:
        """A match that may as well be a new vote: anonymous, or a replaced vote brought back."""
        offered = slice(self._n_offered)
        votes = np.flatnonzero((self._value != NONE)[offered] & self._accepted[offered])
        unsure = self.matched[votes] & ~self.identified[votes]
        if not unsure.any():
            return None
        person = self._person[votes]
        answer = row_keys(self._person, self._value)
        # Only someone with a new vote, or with one that no longer stands, can bring one back.
        fallen = ~self._stands[self._n_offered :]
        stirred = np.append(person[~self.matched[votes]], self._person[self._n_offered :][fallen])
        at = np.flatnonzero(_among(person, stirred))
        standing = self._stands & _among(self._person, stirred)
        has_new = _among(person[at], person[~self.matched[votes]])
        has_other = _among(person[at], self._person[standing])
        has_other = has_other & ~_among(answer[votes[at]], answer[standing])
        is_last = _copy_numbers(person[at][::-1])[::-1] == 0
        brings_back = np.zeros(len(votes), bool)
        brings_back[at] = is_last & (has_new | has_other)
        doubtful = votes[unsure & ((self._annotator[votes] == NONE) | brings_back)]
        return int(doubtful[0]) if len(doubtful) else None


def _matched(offered: NDArray[np.int64], stored: NDArray[np.int64]) -> Mask:
    return _copy_numbers(offered) < _copies(offered, stored)


def _among(keys: NDArray[np.int64], others: NDArray[np.int64]) -> Mask:
    return to_numpy(pc.is_in(to_arrow(keys), to_arrow(others)))


def _copies(keys: NDArray[np.int64], others: NDArray[np.int64]) -> NDArray[np.int64]:
    """How often each key occurs among the others."""
    order, others = np.argsort(keys), np.sort(others)
    ordered, copies = keys[order], np.empty(len(keys), np.int64)  # searching in order is quicker
    copies[order] = others.searchsorted(ordered, "right") - others.searchsorted(ordered, "left")
    return copies


def _copy_numbers(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many equal keys stand before each."""
    numbers = np.zeros(len(keys), np.int64)
    ordered = np.sort(keys)
    repeated = np.flatnonzero(_among(keys, ordered[1:][ordered[1:] == ordered[:-1]]))
    order = repeated[np.argsort(keys[repeated], kind="stable")]
    numbers[order] = np.arange(len(order)) - keys[order].searchsorted(keys[order])
    return numbers
