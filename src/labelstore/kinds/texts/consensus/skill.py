"""Learning how often each annotator, and each single vote, gets a word wrong."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from labelstore.kernels.compiled import in_threads
from labelstore.kernels.grouping import totals
from labelstore.kernels.hashing import pair_keys
from labelstore.kinds.texts.consensus.lattice import Lattice
from labelstore.kinds.texts.readings import best_of
from labelstore.records import Floats, Keys

_ROUNDS = 4
_ANNOTATOR_PRIOR = 80  # pseudo-words at the overall error rate, added to each annotator's words
_VOTE_PRIOR = 60  # pseudo-words at its annotator's error rate, added to each vote's words
_KNOWN_WORTH = 5  # an item with gold counts as much as this many without
_OWN_WEIGHT = 0.3  # how much of its own weight a vote keeps while it is being judged
_SHARPNESS = 3
_USUAL_RATE, _USUAL_COINCIDENCE = 0.1, 0.3
_WEIGHT_POWER = 1.5
_SAME_PLACE = 2.5  # errors match this much more often on one item than on two
_PAIRS_PRIOR = 20  # pseudo-pairs of wrong votes


@dataclass(frozen=True)
class ErrorCounts:
    """Per reading of one lattice: its expected number of wrong words, and out of how many.

    It never uses the item's gold text, which would otherwise leak into the label.
    """

    errors: Floats
    words: Floats


@dataclass(frozen=True)
class Skill:
    rate: Floats
    """Word error rate per annotator. The last entry, which NONE indexes, is the overall rate."""
    coincidence: float
    """How often two votes that are wrong about a word are wrong in the same way."""

    @property
    def crowd_rate(self) -> float:
        return float(self.rate[-1])

    @property
    def independence(self) -> float:
        """The extra log odds from a second matching vote, in tasks where errors seldom match."""
        return max(float(np.log(_USUAL_COINCIDENCE / self.coincidence)), 0)

    def annotator_weights(self) -> Floats:
        return (self.crowd_rate / self.rate[:-1]) ** _WEIGHT_POWER

    def weights(
        self, lattice: Lattice, record: ErrorCounts, power: float = _WEIGHT_POWER
    ) -> Floats:
        """Per reading: the summed weight of its votes, where a typical vote weighs 1."""
        reading, annotator = lattice.shard.reading, lattice.shard.annotator
        errors = record.errors[reading] + _VOTE_PRIOR * self.rate[annotator]
        rate = errors / (record.words[reading] + _VOTE_PRIOR)
        return totals(reading, len(record.errors), (self.crowd_rate / rate) ** power)


def learn(lattices: list[Lattice], n_annotators: int) -> tuple[Skill, list[Floats]]:
    """Alternate between judging votes and rating annotators. Also gives the readings' weights."""
    skill = Skill(np.full(n_annotators + 1, _USUAL_RATE), _coincidence(lattices))
    records = [ErrorCounts(*np.zeros((2, len(lattice.shard.item)))) for lattice in lattices]
    annotator = np.concatenate([lattice.shard.annotator for lattice in lattices])
    annotator %= n_annotators + 1
    for _ in range(_ROUNDS):
        judged = in_threads(partial(_judge, skill), zip(lattices, records, strict=True))
        records = [record for record, _ in judged]
        errors, words = np.hstack([for_annotator for _, for_annotator in judged])
        crowd_rate = (errors.sum() + 1) / (words.sum() + 1 / _USUAL_RATE)
        rate = totals(annotator, n_annotators + 1, errors) + _ANNOTATOR_PRIOR * crowd_rate
        rate /= totals(annotator, n_annotators + 1, words) + _ANNOTATOR_PRIOR
        rate[-1] = crowd_rate
        skill = Skill(rate, skill.coincidence)
    return skill, list(map(skill.weights, lattices, records))


def _judge(skill: Skill, state: tuple[Lattice, ErrorCounts]) -> tuple[ErrorCounts, Floats]:
    """The readings' new error counts; and per vote, the errors and words for its annotator."""
    lattice, record = state
    shard, cells = lattice.shard, lattice.cells
    weight = skill.weights(lattice, record, power=1)
    n_others = shard.size[shard.item] - 1
    own = weight / shard.count
    others = (shard.per_item(weight)[shard.item] - own) / np.maximum(n_others, 1)
    # At full weight a trusted vote would confirm itself, and of two annotators who always work
    # together one would win by chance. So each vote is judged at nearly the others' weight.
    modest = np.where(n_others > 0, own**_OWN_WEIGHT * others ** (1 - _OWN_WEIGHT), own)
    support = lattice.support(weight)
    odds = support**_SHARPNESS
    against = (lattice.per_slot(odds)[lattice.slot] - odds)[cells]
    wrong = against / (against + (support[cells] + lattice.per_cell(modest - own)) ** _SHARPNESS)

    def count(wrong: Floats) -> Floats:
        words = np.where(cells < lattice.n_slots, wrong, 1)  # a gap counts only if it is wrong
        return np.stack([lattice.per_reading(wrong), lattice.per_reading(words)])

    found = count(wrong) * (n_others > 0)
    for_annotator = found
    if lattice.is_known.any():
        checked = count((cells != lattice.known[lattice.slot[cells]]).astype(float))
        for_annotator = np.where(lattice.is_known[shard.item], _KNOWN_WORTH * checked, found)
    return ErrorCounts(*found), for_annotator[:, shard.reading]


def _coincidence(lattices: list[Lattice]) -> float:
    """Among pairs of votes against a clear majority's word, the share that are equal.

    A slot with three votes has no such pair, so the prior comes from the same word on other items.
    """
    slot, meant, given, votes = map(np.concatenate, zip(*map(_dissent, lattices), strict=True))
    across = _equal_pairs(meant, given, np.ones(len(votes)), _USUAL_COINCIDENCE / _SAME_PLACE)
    return _equal_pairs(slot, given, votes, min(_SAME_PLACE * across, _USUAL_COINCIDENCE))


def _dissent(lattice: Lattice) -> tuple[Keys, Keys, Keys, Floats]:
    """Per word outvoted by two votes or more: its slot, the winner, the word, and its votes."""
    votes, slot = lattice.votes * lattice.is_word, lattice.slot
    best = best_of(slot, lattice.n_slots, votes, lattice.word)[0][slot]
    size = lattice.shard.size[lattice.slot_item[slot]]
    lost = (votes > 0) & (best != np.arange(len(slot))) & (votes[best] >= np.maximum(size / 2, 2))
    place = pair_keys(lattice.shard.items[:1].astype(np.uint64), slot[lost].astype(np.uint64))
    return place, lattice.word[best[lost]], lattice.word[lost], votes[lost]


def _equal_pairs(group: Keys, word: Keys, votes: Floats, guess: float) -> float:
    """The chance that another vote of a vote's group is for the same word."""

    def others_with(keys: Keys) -> Floats:
        distinct, key = np.unique(keys, return_inverse=True)
        return totals(key, len(distinct), votes)[key] - 1

    others, equal = others_with(group), others_with(pair_keys(group, word))
    agreeing = votes @ (equal / np.maximum(others, 1))
    return float((agreeing + _PAIRS_PRIOR * guess) / (votes @ (others > 0) + _PAIRS_PRIOR))
