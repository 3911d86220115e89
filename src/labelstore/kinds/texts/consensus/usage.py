"""A small language model of the task's own votes, which scores a word by the other items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelstore.kernels.grouping import offsets_of, ranges
from labelstore.kernels.hashing import pair_keys
from labelstore.kinds.texts.consensus.lattice import Lattice
from labelstore.kinds.texts.readings import best_of
from labelstore.records import Codes, Floats, Keys, Offsets

# In log odds.
_FAVOURED = 3.0
_EXPLAINS = 0.06
_UNHEARD_OF = -0.7
_IN_PHRASE = 0.3

_MOST_VOTES = 8  # more votes than this for a misreading add no evidence
_EDGE = np.uint64(1)  # stands for the word before a text's first, and after its last
_UNDECIDED = np.uint64(2)


@dataclass(frozen=True)
class KeyedSums:
    """Columns of sums, by sorted key."""

    keys: Keys
    sums: Floats

    @classmethod
    def of(cls, keys: Keys, values: Floats) -> "KeyedSums":
        """`values` is [column, entry]."""
        distinct, key = np.unique(keys, return_inverse=True)
        return cls(distinct, np.stack([np.bincount(key, v, len(distinct)) for v in values]))

    @classmethod
    def merged(cls, parts: Sequence["KeyedSums"]) -> "KeyedSums":
        return cls.of(np.hstack([p.keys for p in parts]), np.hstack([p.sums for p in parts]))

    def __getitem__(self, keys: Keys) -> Floats:
        if not len(self.keys):
            return np.zeros((len(self.sums), len(keys)))
        order, at = np.argsort(keys), np.empty(len(keys), np.int64)
        at[order] = np.searchsorted(self.keys[:-1], keys[order])  # several times faster in order
        found: Floats = self.sums[:, at] * (self.keys[at] == keys)
        return found


@dataclass(frozen=True)
class _Entries:
    keys: Keys
    item: Codes
    values: Floats

    def elsewhere(self, everywhere: KeyedSums, keys: Keys, item: Codes) -> Floats:
        """The sums for these keys over all items except each key's own `item`."""
        own = KeyedSums.of(pair_keys(self.keys, self.item.astype(np.uint64)), self.values)
        return np.maximum(everywhere[keys] - own[pair_keys(keys, item.astype(np.uint64))], 0)


class Usage:
    """One lattice's words, misreadings and word pairs, weighted by the votes' weights."""

    def __init__(self, lattice: Lattice, weight: Floats) -> None:
        self._lattice = lattice
        self._support = support = lattice.support(weight)
        word, slot = lattice.word, lattice.slot
        self._item = item = lattice.slot_item[slot]
        likely = lattice.with_gold(lattice.shares(support**3))
        weighted, plain = lattice.with_gold(lattice.shares(support)), lattice.shares(lattice.votes)
        disputed = (plain < 1) | (weighted < 1)

        typed = np.flatnonzero(lattice.is_word & (lattice.votes + likely > 0))
        columns = np.stack([np.ones(len(word)), likely, weighted * disputed, plain * disputed])
        self._words = _Entries(word[typed], item[typed], columns[:, typed])

        self._meant, given = _rivals(lattice, typed)
        self._given_votes = plain[given] * np.minimum(lattice.shard.size, _MOST_VOTES)[item[given]]
        self._misreadings = _Entries(
            pair_keys(word[self._meant], word[given]),
            item[given],
            (likely[self._meant] * self._given_votes)[None],
        )

        before, after, filled = _neighbours(lattice, likely)
        last = filled[after[slot[filled]] == _EDGE]
        filled = filled[before[slot[filled]] != _UNDECIDED]
        pairs = (
            pair_keys(before[slot[filled]], word[filled]),
            pair_keys(word[last], after[slot[last]]),
        )
        self._phrases = _Entries(
            np.hstack(pairs), item[np.hstack([filled, last])], np.ones((1, len(filled) + len(last)))
        )

    def counts(self) -> list[KeyedSums]:
        kinds = self._words, self._misreadings, self._phrases
        return [KeyedSums.of(entries.keys, entries.values) for entries in kinds]

    def log_odds(self, everywhere: list[KeyedSums]) -> Floats:
        """Per candidate, given all lattices' merged `counts`; 0 where the votes are unanimous."""
        lattice, (words, misreadings, phrases) = self._lattice, everywhere
        plain = lattice.shares(lattice.votes)
        asked = np.flatnonzero((plain > 0) & (plain < 1))
        word, item, is_word = lattice.word[asked], self._item[asked], lattice.is_word[asked]
        seen, right, weighted, unweighted = self._words.elsewhere(words, word, item)
        # In disputed slots, a word gains if reliable annotators type it more than others do.
        favoured = np.log((weighted + 0.5) / (unweighted + 0.5))
        unheard_of = (seen < 0.5) & (lattice.votes[asked] == 1)

        before, after, _ = _neighbours(lattice, self._support)
        before, after = before[lattice.slot[asked]], after[lattice.slot[asked]]
        pairs = np.hstack(
            [pair_keys(before, np.where(is_word, word, after)), pair_keys(word, after)]
        )
        left, right_pair = self._phrases.elsewhere(phrases, pairs, np.tile(item, 2)).reshape(2, -1)
        in_phrase = (left > 0.5) * 1.0 + is_word * (right_pair > 0.5)

        log_odds, times_right = np.zeros((2, len(plain)))
        log_odds[asked] = is_word * (_FAVOURED * favoured + _UNHEARD_OF * unheard_of)
        log_odds[asked] += _IN_PHRASE * in_phrase

        # A word gains if its rivals here are known misreadings of it on other items.
        times_right[asked] = right
        entries = self._misreadings
        (misread,) = entries.elsewhere(misreadings, entries.keys, entries.item)
        explains = np.log((20 * misread + 1) / (times_right[self._meant] + 1))
        explains *= self._given_votes
        return log_odds + _EXPLAINS * np.bincount(self._meant, explains, len(plain))


def _rivals(lattice: Lattice, words: Offsets) -> tuple[Offsets, Offsets]:
    """All ordered pairs of these candidates that share a slot."""
    words = words[np.argsort(lattice.slot[words], kind="stable")]
    slot = lattice.slot[words]
    offsets = offsets_of(slot, lattice.n_slots)
    n_in_slot = np.diff(offsets)[slot]
    first, second = words.repeat(n_in_slot), words[ranges(offsets[slot], n_in_slot)]
    return first[first != second], second[first != second]


def _neighbours(lattice: Lattice, score: Floats) -> tuple[Keys, Keys, Offsets]:
    """Per slot, the winning words before and after it. Also the candidates that win untied."""
    best, is_tie = best_of(lattice.slot, lattice.n_slots, score, lattice.word)
    is_filled = (best >= lattice.n_slots) | is_tie
    word = np.append(np.where(is_tie, _UNDECIDED, lattice.word[best])[is_filled], _EDGE)
    item = np.append(lattice.slot_item[is_filled], -1)
    after = np.cumsum(is_filled)
    before = after - is_filled - 1
    return (
        np.where(item[before] == lattice.slot_item, word[before], _EDGE),
        np.where(item[after] == lattice.slot_item, word[after], _EDGE),
        best[is_filled & ~is_tie],
    )
