"""From the votes' weights and the words' usage to probabilities of words and their spellings."""

from dataclasses import dataclass

import numpy as np

from labelstore.kernels.grouping import totals
from labelstore.kernels.hashing import pair_keys
from labelstore.kinds.texts.consensus.lattice import Lattice
from labelstore.kinds.texts.consensus.skill import Skill
from labelstore.kinds.texts.tokens import Tokens
from labelstore.records import Codes, Floats, Keys, Offsets

# In log odds.
_POWER = 1.5  # times the log of the votes' weight
_EACH = 0.1  # for each vote
_GAP = -0.3  # people leave words out more often than they make them up
_NO_OTHER_FORM = -20.0  # of a form that nobody typed, for a word that someone did

_NOBODY_HAS_IT = 0.1  # where every vote is wrong, the chance that a method's own word is right


@dataclass(frozen=True)
class Forms:
    """The spellings of each candidate word, as far as the folding tells them apart."""

    tokens: Tokens
    of_token: Offsets
    example: Offsets
    """Per form, as are the rest: its first token."""
    candidate: Codes
    score: Floats
    tie_key: Keys
    probability: Floats
    """The probability that the slot holds this word in this form."""


@dataclass(frozen=True)
class WordEvidence:
    lattice: Lattice
    weight: Floats
    """Per reading."""
    score: Floats
    """Per candidate, as is the next: log odds within its slot; -inf if no vote has it."""
    probability: Floats
    forms: Forms


def weigh(lattice: Lattice, skill: Skill, weight: Floats, usage: Floats) -> WordEvidence:
    # Two omissions always match, while two typing errors seldom do, so gaps count half.
    matching = np.where(lattice.is_word, lattice.votes, lattice.votes / 2)
    score = _log_odds(skill, lattice.support(weight), lattice.votes, matching)
    score += usage + _GAP * ~lattice.is_word
    # Every vote may be wrong. That is likelier if errors are common and the votes differ here.
    n_typed = lattice.per_slot(lattice.votes > 0)
    untyped = np.log(skill.crowd_rate) + 2 * np.log(n_typed) + _EACH
    probability = _probabilities(lattice.slot, score, untyped)
    forms = _forms(lattice, skill, weight, probability)
    return WordEvidence(lattice, weight, score, probability, forms)


def _log_odds(skill: Skill, weight: Floats, votes: Floats, matching: Floats) -> Floats:
    """People make the same errors, so each further matching vote adds less, down to a floor."""
    unlikely_match = skill.independence * np.log2(np.maximum(matching, 1))
    with np.errstate(divide="ignore"):
        return _POWER * np.log(weight) + _EACH * votes + unlikely_match


def _probabilities(group: Codes, score: Floats, untyped: Floats) -> Floats:
    """A softmax within each group, with `untyped` as the score of all words that nobody typed."""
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
    votes = totals(voted, len(example), shard.count[reading])
    score = _log_odds(skill, totals(voted, len(example), weight[reading]), votes, votes)
    tie_key = np.zeros(len(example), np.uint64)
    np.maximum.at(tie_key, voted, shard.tie_key[reading])
    candidate = candidate[example]
    share = _probabilities(candidate, score, np.full(len(probability), _NO_OTHER_FORM))
    return Forms(
        tokens, of_token, example, candidate, score, tie_key, probability[candidate] * share
    )
