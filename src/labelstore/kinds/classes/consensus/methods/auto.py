"""The default method: a confusion matrix for each annotator, with allowance for shared errors.

It first fits a model in which errors are independent given the class, and stops there if the votes
support that. In most real data they do not, because hard items mislead many annotators. Each
annotator then gets a matrix for each level of difficulty. The result is averaged with a weighted
vote, which guards against the model's classes drifting from their meaning. Errors that every
annotator makes are invisible in the votes, so the confidence is reduced to allow for them.
"""

from dataclasses import dataclass, replace

import numpy as np

from labelstore.kernels.grouping import distinct_pairs, slices, totals
from labelstore.kinds.classes.consensus import confusions, guessing
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.classes.consensus.matrices import Fit, n_right, room_for_subtypes
from labelstore.kinds.classes.consensus.rounds import MAX_ROUNDS
from labelstore.kinds.classes.consensus.shared_errors import error_correlation
from labelstore.records import Floats

_LEVELS = 3
_ITEMS_PER_LEVEL = 50  # of each class, on average
_ROUNDS, _FEWEST_ROUNDS = 25, 2
_MOST_VOTES_READ = 5_000_000  # over all rounds by difficulty; the first ones bring most of the gain
_SLIGHT_CORRELATION = 0.015
_LEAST_INFORMED = 0.01  # so that an item with only spammers' votes still has a winner
_SHARPEST = 2
_MANY_VOTES = 20
_ITEMS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Constants:
    """The constants that were tuned on data. benchmarks/consensus.py cross-validates them."""

    smoothing: float = confusions.SMOOTHING
    vote: float = 0.7
    """The vote's share of the average."""
    sharpening: float = 0.55
    doubt: float = 4
    """The odds that a single vote is uninformative, per unit of the task's expected error."""


def infer(votes: ClassVotes, constants: Constants = Constants()) -> Beliefs:
    if not (room := room_for_subtypes(votes)):
        # This model has no confusion matrices, so similar classes always cause shared errors in it.
        modelled = guessing.infer(votes, _ROUNDS)
        return _with_vote(votes, modelled, votes.n_right(modelled.probability).sum(), constants)
    fit = confusions.plain(votes, constants.smoothing, MAX_ROUNDS)
    if not errors_are_shared(fit):
        if _has_rare_class(fit):
            fit = confusions.unanchored(fit, MAX_ROUNDS)
        return _with_vote_weights(fit.beliefs())
    n_levels = min(_LEVELS, room, votes.n_items // (_ITEMS_PER_LEVEL * votes.n_classes) or 1)
    rounds = min(max(_MOST_VOTES_READ // len(votes), _FEWEST_ROUNDS), _ROUNDS)
    fit = confusions.by_difficulty(fit, n_levels, rounds)
    return _with_vote(votes, fit.beliefs(), n_right(votes, fit.counts.votes).sum(), constants)


def errors_are_shared(fit: Fit) -> bool:
    """True unless the votes rule it out; with a rare class, True only if the votes prove it.

    Allowing for shared errors usually costs little, but it misses the items of a rare class on
    which only a few votes are right.
    """
    found = error_correlation(fit)
    if _has_rare_class(fit):
        return found.value - 2 * found.error > _SLIGHT_CORRELATION
    if fit.votes.usual_votes <= 3:  # a plain fit can explain nearly any three votes
        return True
    return found.value + 2 * found.error > _SLIGHT_CORRELATION


def _has_rare_class(fit: Fit) -> bool:
    """Rare means far below an even share. A fit can lose a class, so the raw votes must agree."""
    sizes, even = fit.votes.start_sizes, 1 / fit.votes.n_classes
    return bool(((fit.prior < even / 3) & (sizes / sizes.sum() < even * 3 / 4)).any())


def _with_vote_weights(modelled: Beliefs) -> Beliefs:
    """Weigh by squared informedness: poor annotators err alike, so their votes add little."""
    return replace(modelled, weight=np.maximum(modelled.weight, _LEAST_INFORMED) ** 2)


def _with_vote(
    votes: ClassVotes, modelled: Beliefs, votes_right: float, constants: Constants
) -> Beliefs:
    modelled = _with_vote_weights(modelled)
    # With very many votes the vote shares are nearly exact, while the model is overconfident.
    surplus = np.maximum(np.diff(votes.offsets) / _MANY_VOTES, 1, dtype=np.float32)
    averaged = _averaged_with_vote(votes, modelled, (1 - constants.vote) / surplus)
    accuracy = (votes_right + 1) / (votes.n_votes.sum() + 1.5)
    # Vote shares understate probabilities, the more so the less accurate the votes are.
    power = np.minimum(float(constants.sharpening / accuracy**2) * np.sqrt(surplus), _SHARPEST)
    # If the model finds many uncertain items, even a few unanimous votes are often wrong. The
    # correction is larger if the average is more confident than the model.
    error = _expected_error(votes, modelled) ** 2 / _expected_error(votes, averaged)
    return _calibrated(votes, averaged, power, constants.doubt * error)


def _averaged_with_vote(votes: ClassVotes, modelled: Beliefs, model_share: Floats) -> Beliefs:
    shares = votes.shares(modelled.weight)
    voted = replace(modelled, item=votes.cells.item, label=votes.cells.label, probability=shares)

    def average(items: slice) -> Beliefs:
        model, vote = modelled.between(items), voted.between(items)
        item, label, cell = distinct_pairs(
            np.append(model.item, vote.item), np.append(model.label, vote.label), votes.n_classes
        )
        share = model_share[items]
        parts = np.append(
            share[model.item] * model.probability, (1 - share)[vote.item] * vote.probability
        )
        probability = totals(cell, len(item), parts).astype(np.float32)
        return replace(vote, item=item + items.start, label=label, probability=probability)

    return Beliefs.joined(average, slices(votes.n_items, _ITEMS_AT_ONCE))


def _calibrated(votes: ClassVotes, averaged: Beliefs, power: Floats, lone_odds: float) -> Beliefs:
    """The average raised to each item's power, then mixed with the prior by the item's doubt."""
    item, probability = averaged.item, averaged.probability ** power[averaged.item]
    weight = totals(votes.item, votes.n_items, averaged.weight[votes.annotator])
    n_typical_votes = weight * len(votes) / weight.sum()
    odds = lone_odds / np.sqrt(n_typical_votes)
    doubt = (odds / (1 + odds)).astype(np.float32)
    probability *= ((1 - doubt) / totals(item, votes.n_items, probability))[item]
    probability += doubt[item] * averaged.prior[averaged.label]
    return replace(averaged, probability=probability)


def _expected_error(votes: ClassVotes, beliefs: Beliefs) -> float:
    """The expected share of wrong labels among informative items, smoothed by one pseudo-item."""
    top = np.zeros(votes.n_items, beliefs.probability.dtype)
    np.maximum.at(top, beliefs.item, beliefs.probability)
    return float(
        ((1 - top[votes.is_informative]).sum(dtype=float) + 0.1) / (votes.is_informative.sum() + 1)
    )
