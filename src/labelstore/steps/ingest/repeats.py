"""Telling a file's new annotations from those that the store has already."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.arrays import to_numpy
from labelstore.kernels.coding import row_keys
from labelstore.records import NONE, Codes, Mask
from labelstore.steps.ingest.rows import dense, is_null


class Repeats:
    """`offered` and `stored` have columns of the annotations; `stored` also has `stands`."""

    def __init__(self, offered: pa.Table, stored: pa.Table) -> None:
        # Codes are made for both at once, so that they compare. Offered rows come first.
        both = pa.concat_tables([offered, stored], promote_options="permissive")
        n = self._n_offered = len(offered)
        annotator = to_numpy(both["annotator_id"], NONE)
        value, accepted = to_numpy(both["value_id"], NONE), is_null(both, "rejected")
        time, record = dense(both, "made_at"), dense(both, "platform_id")
        person = row_keys(to_numpy(both["item_id"]), annotator, to_numpy(both["machine"]))
        keys = row_keys(person, value, accepted, time, record)
        order = np.argsort(keys)  # This sorts `person` too, as it leads the key.
        self._person, equals = _numbered(person, order), _numbered(keys, order)
        self._value, self._stands = value, to_numpy(both["stands"])
        self._is_vote: Mask = (value != NONE)[:n] & accepted[:n]
        self._is_named: Mask = annotator[:n] != NONE

        self.identified: Mask = (time[:n] != NONE) | (record[:n] != NONE)
        """Per offered row: whether it has a time or a platform's id."""
        self.matched = _matched(equals[:n], equals[n:])
        """Per offered row: whether a stored row equals it. A stored row matches only once."""
        is_known = np.isin(self._person[:n], self._person[n:])
        self.meets_stored: Mask = is_known & (self._is_named | self.identified)
        """Per offered row: whether it could replace a stored row, or be replaced by one."""

    def first_in_doubt(self) -> int | None:
        """The first match that could be a new vote: it is anonymous, or repeats a replaced one."""
        unsure = self._is_vote & self.matched & ~self.identified
        if not unsure.any():
            return None
        doubtful = unsure & (~self._is_named | self._brings_back())
        return int(doubtful.argmax()) if doubtful.any() else None

    def _brings_back(self) -> Mask:
        """Per offered row: whether it is its person's last, yet another vote of theirs counts."""
        n, person = self._n_offered, self._person
        votes, standing = np.flatnonzero(self._is_vote), np.flatnonzero(self._stands)
        last = np.full(person.max() + 1, NONE)
        np.maximum.at(last, person[votes], votes)
        has_new, has_standing, has_same = np.zeros((3, len(last)), bool)
        has_new[person[:n][self._is_vote & ~self.matched]] = True
        has_standing[person[standing]] = True
        is_same = self._value[standing] == self._value[last[person[standing]]]
        has_same[person[standing[is_same]]] = True
        brings_back = np.zeros(n, bool)
        brings_back[last[(last != NONE) & (has_new | has_standing & ~has_same)]] = True
        return brings_back


def _numbered(keys: NDArray[np.int64], order: NDArray[np.intp]) -> Codes:
    """Each key's place among the distinct keys, given their order."""
    ordered, numbers = keys[order], np.empty(len(keys), np.int32)
    is_next = ordered[1:] != ordered[:-1]
    numbers[order] = np.cumulative_sum(is_next, dtype=np.int32, include_initial=True)
    return numbers


def _matched(offered: Codes, stored: Codes) -> Mask:
    """Of equal offered rows, the first are matched: as many as there are stored."""
    n_stored = np.bincount(stored, minlength=offered.max() + 1)[offered]
    matched: Mask = n_stored > 0
    partly = np.flatnonzero(matched & (np.bincount(offered)[offered] > n_stored))
    partly = partly[np.argsort(offered[partly], kind="stable")]
    earlier = np.arange(len(partly)) - offered[partly].searchsorted(offered[partly])
    matched[partly] = earlier < n_stored[partly]
    return matched
