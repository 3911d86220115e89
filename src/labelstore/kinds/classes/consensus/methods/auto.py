"""The default. Each annotator has a confusion matrix, and at first their errors are independent.

If the votes bear that out, the fit is the answer. In most real crowds they do not: some items are
hard, and mislead many. Each annotator then gets a matrix for each level of difficulty, and the
result is averaged with a vote in which the informed weigh most, which cannot bend what a class
means as a model can. Votes do not show errors that everyone shares, so a share of the confidence
is held back for those.
"""

from dataclasses import dataclass, replace

import numpy as np

from labelstore.kernels.grouping import distinct_pairs, slices, totals
from labelstore.kinds.classes.consensus import confusions, guessing
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.matrices import Fit, n_right, room_for_subtypes
from labelstore.kinds.classes.consensus.poll import Poll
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
    """Those that were fitted to data. benchmarks/consensus.py chooses them with a set left out."""

    smoothing: float = confusions.SMOOTHING
    vote: float = 0.7
    """The vote's share of the average."""
    sharpening: float = 0.55
    doubt: float = 4
    """The odds that a lone vote tells nothing, for each unit of the task's expected error."""


def infer(poll: Poll, constants: Constants = Constants()) -> Beliefs:
    if not (room := room_for_subtypes(poll)):
        # This model knows no look-alike classes, so their confusions are shared errors to it.
        modelled = guessing.infer(poll, _ROUNDS)
        return _with_vote(poll, modelled, poll.n_right(modelled.probability).sum(), constants)
    fit = confusions.plain(poll, constants.smoothing, MAX_ROUNDS)
    if not errors_are_shared(fit):
        if _has_rare_class(fit):
            fit = confusions.unanchored(fit, MAX_ROUNDS)
        return _with_vote_weights(fit.beliefs())
    n_levels = min(_LEVELS, room, poll.n_items // (_ITEMS_PER_LEVEL * poll.n_classes) or 1)
    rounds = min(max(_MOST_VOTES_READ // len(poll.votes), _FEWEST_ROUNDS), _ROUNDS)
    fit = confusions.by_difficulty(fit, n_levels, rounds)
    return _with_vote(poll, fit.beliefs(), n_right(poll, fit.counts.votes).sum(), constants)


def errors_are_shared(fit: Fit) -> bool:
    """Yes, unless the votes rule it out. With a rare class, only if the votes prove it.

    Allowing for shared errors costs little in general, but it hides the items of a rare class on
    which only a few votes are right.
    """
    found = error_correlation(fit)
    if _has_rare_class(fit):
        return found.value - 2 * found.error > _SLIGHT_CORRELATION
    if fit.poll.usual_votes <= 3:  # a plain fit can explain nearly any three votes
        return True
    return found.value + 2 * found.error > _SLIGHT_CORRELATION


def _has_rare_class(fit: Fit) -> bool:
    """Against an even share. With few votes a fit can lose a class, so the votes must agree."""
    sizes, even = fit.poll.start_sizes, 1 / fit.poll.n_classes
    return bool(((fit.prior < even / 3) & (sizes / sizes.sum() < even * 3 / 4)).any())


def _with_vote_weights(modelled: Beliefs) -> Beliefs:
    """The square of informedness: poor annotators err alike, so their votes add up to little."""
    return replace(modelled, weight=np.maximum(modelled.weight, _LEAST_INFORMED) ** 2)


def _with_vote(poll: Poll, modelled: Beliefs, votes_right: float, constants: Constants) -> Beliefs:
    modelled = _with_vote_weights(modelled)
    # With very many votes their shares are nearly exact, while the model only grows too sure.
    surplus = np.maximum(np.diff(poll.votes.offsets) / _MANY_VOTES, 1, dtype=np.float32)
    averaged = _averaged_with_vote(poll, modelled, (1 - constants.vote) / surplus)
    accuracy = (votes_right + 1) / (poll.n_votes.sum() + 1.5)
    # Shares of a vote are no probabilities. The less accurate the votes, the more a lead means.
    power = np.minimum(float(constants.sharpening / accuracy**2) * np.sqrt(surplus), _SHARPEST)
    # Where the model sees many doubtful items, even a unanimous few are often wrong, and the more
    # so if the average is surer than the model.
    error = _expected_error(poll, modelled) ** 2 / _expected_error(poll, averaged)
    return _calibrated(poll, averaged, power, constants.doubt * error)


def _averaged_with_vote(poll: Poll, modelled: Beliefs, model_share: Floats) -> Beliefs:
    shares = poll.shares(modelled.weight)
    voted = replace(modelled, item=poll.cells.item, label=poll.cells.label, probability=shares)

    def average(items: slice) -> Beliefs:
        model, vote = modelled.between(items), voted.between(items)
        item, label, cell = distinct_pairs(
            np.append(model.item, vote.item), np.append(model.label, vote.label), poll.n_classes
        )
        share = model_share[items]
        parts = np.append(
            share[model.item] * model.probability, (1 - share)[vote.item] * vote.probability
        )
        probability = totals(cell, len(item), parts).astype(np.float32)
        return replace(vote, item=item + items.start, label=label, probability=probability)

    return Beliefs.joined(average, slices(poll.n_items, _ITEMS_AT_ONCE))


def _calibrated(poll: Poll, averaged: Beliefs, power: Floats, lone_odds: float) -> Beliefs:
    """The average raised to each item's power, with its doubt given back to the prior."""
    item, probability = averaged.item, averaged.probability ** power[averaged.item]
    weight = totals(poll.votes.item, poll.n_items, averaged.weight[poll.votes.annotator])
    n_typical_votes = weight * len(poll.votes) / weight.sum()
    odds = lone_odds / np.sqrt(n_typical_votes)
    doubt = (odds / (1 + odds)).astype(np.float32)
    probability *= ((1 - doubt) / totals(item, poll.n_items, probability))[item]
    probability += doubt[item] * averaged.prior[averaged.label]
    return replace(averaged, probability=probability)


def _expected_error(poll: Poll, beliefs: Beliefs) -> float:
    """The share of wrong labels among the items that teach, and one imagined item."""
    top = np.zeros(poll.n_items, beliefs.probability.dtype)
    np.maximum.at(top, beliefs.item, beliefs.probability)
    return float(((1 - top[poll.teaches]).sum(dtype=float) + 0.1) / (poll.teaches.sum() + 1))
