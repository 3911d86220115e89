"""From the votes' weights and the words' usage to probabilities of words and their spellings."""

from dataclasses import dataclass

import numpy as np

from labelstore.aggregators.texts.lattice import Lattice
from labelstore.aggregators.texts.skill import Skill
from labelstore.kernels.hashing import pair_keys
from labelstore.kernels.tokens import Tokens
from labelstore.records import Codes, Floats, Keys, Offsets

_POWER = 1.5
_GAP = -0.2  # people leave words out more often than they make them up
_NOBODY_HAS_IT = 0.1  # the chance that an untyped word which is right is the one proposed
_OTHER, _OTHER_SPREAD = 0.0, 2.0
_LIN0, _LIN1 = 0.1, 1.0


@dataclass(frozen=True)
class Forms:
    """The ways in which words were typed, as far as the folding tells them apart."""

    tokens: Tokens
    of_token: Offsets
    example: Offsets
    """Per form, as are the rest: its first token."""
    candidate: Codes
    score: Floats
    tie_key: Keys
    probability: Floats
    """That the slot holds this word in this form."""


@dataclass(frozen=True)
class Evidence:
    lattice: Lattice
    weight: Floats
    """Per reading."""
    score: Floats
    """Per candidate, as is the next: log odds within its slot; -inf if no vote has it."""
    probability: Floats
    forms: Forms


def weigh(lattice: Lattice, skill: Skill, weight: Floats, usage: Floats) -> Evidence:
    score = _log_odds(lattice.support(weight), lattice.votes, skill)
    score += usage + _GAP * ~lattice.is_word
    # Perhaps every vote is wrong: the more so the worse the crowd, and the more they differ here.
    n_typed = lattice.per_slot(lattice.votes > 0)
    untyped = np.log(skill.crowd_rate) + _OTHER + _OTHER_SPREAD * np.log(n_typed) + _each(skill)
    probability = _probabilities(lattice.slot, score, untyped)
    forms = _forms(lattice, skill, weight, probability)
    return Evidence(lattice, weight, score, probability, forms)


def _each(skill: Skill) -> float:
    return _LIN0 + _LIN1 * max(np.log(0.3 / skill.coincidence), 0)


def _log_odds(weight: Floats, votes: Floats, skill: Skill) -> Floats:
    """People err alike, so each further vote adds less; the less they do, the more it adds."""
    with np.errstate(divide="ignore"):
        return _POWER * np.log(weight) + _each(skill) * votes


def _probabilities(group: Codes, score: Floats, untyped: Floats) -> Floats:
    """A softmax in each group, beside the score of all that nobody typed."""
    top = untyped.copy()
    np.maximum.at(top, group, score)
    odds, rest = np.exp(score - top[group]), np.exp(untyped - top)
    total = np.bincount(group, odds, len(top)) + rest
    return np.where(score > -np.inf, odds, _NOBODY_HAS_IT * rest[group]) / total[group]


def _forms(lattice: Lattice, skill: Skill, weight: Floats, probability: Floats) -> Forms:
    tokens, shard = lattice.tokens(), lattice.shard
    candidate = lattice.all_cells[lattice.all_cells >= lattice.n_slots]
    keys = pair_keys(candidate.astype(np.uint64), tokens.key)
    _, example, of_token = np.unique(keys, return_index=True, return_inverse=True)
    reading = tokens.text[: tokens.offsets[len(weight)]]
    voted = of_token[: len(reading)]
    score = _log_odds(
        np.bincount(voted, weight[reading], len(example)),
        np.bincount(voted, shard.count[reading], len(example)),
        skill,
    )
    tie_key = np.zeros(len(example), np.uint64)
    np.maximum.at(tie_key, voted, shard.tie_key[reading])
    candidate = candidate[example]
    share = _probabilities(candidate, score, np.full(len(probability), -20.0))
    return Forms(
        tokens, of_token, example, candidate, score, tie_key, probability[candidate] * share
    )
