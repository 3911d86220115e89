"""The default: a model of the annotators, checked by a vote in which the informed weigh most.

The model sees biases, but takes votes for independent, so it grows too sure and can bend what a
class means. The vote can do neither.
"""

from dataclasses import dataclass, replace

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import guessing, hierarchy
from labelstore.aggregators.classes.matrices import room_for_subtypes
from labelstore.aggregators.classes.poll import Poll
from labelstore.kernels.grouping import distinct_pairs, slices, totals
from labelstore.records import Floats

_ROUNDS = 20
_ITEMS_AT_ONCE = 1 << 15
_LEAST_INFORMED = 0.01  # so that an item with only spammers' votes still has a winner
_TO_NEIGHBOURS = (0.05, 0.9, 0.05)  # how a vote for an ordered class is shared out
# The ends of the ranges that the calibration was measured on.
_USUAL_ERROR = 0.12
_MOST_CLASSES = 10
_LEAST_SHARE = 0.65


@dataclass(frozen=True)
class Recipe:
    """The constants, which benchmarks/consensus.py checks by leaving one data set out."""

    smoothing: float = 4
    """Imagined votes for each cell of an annotator's matrix."""
    vote: float = 1.5
    """The vote's weight against the model's, on an item with one vote."""
    sharpening: float = 0.6
    """Scales the power that the mixture is raised to."""
    doubt: float = 4
    """The odds that a lone vote tells nothing, for each unit of the task's expected error."""


def infer(poll: Poll) -> Beliefs:
    return mix(poll, model(poll, Recipe()), Recipe())


def model(poll: Poll, recipe: Recipe) -> Beliefs:
    if room_for_subtypes(poll) < 2:
        return guessing.infer(poll, _ROUNDS)
    return hierarchy.clear_and_murky(poll, recipe.smoothing, _ROUNDS)


def mix(poll: Poll, modelled: Beliefs, recipe: Recipe) -> Beliefs:
    voted = _weighted_vote(poll, modelled)
    n_classes = 1 / (voted.prior**2).sum()  # rare ones count for little
    usual_share = max(_mean_top(poll, voted), _LEAST_SHARE)
    error = 1 - _mean_top(poll, modelled)

    def mixed(items: slice) -> Beliefs:
        n_votes = np.diff(poll.votes.offsets[items.start : items.stop + 1])
        vote = voted.between(items)
        if poll.votes.labels.ordered:
            vote = _shared_with_neighbours(vote)
        # The more votes an item has, the more the model overrates them, and the less it is heard.
        mixture = _mixture(modelled.between(items), vote, say=recipe.vote * np.sqrt(n_votes))
        # Shares of a vote are no probabilities. A lead means more among many classes, where
        # agreement is seldom luck; among many votes; and in a crowd whose leads are usually narrow.
        power = (
            recipe.sharpening
            * min(n_classes, _MOST_CLASSES) ** 0.25
            * n_votes**0.1
            / usual_share**2
        )
        # On a task that the model finds hard, even a unanimous few are often wrong; less so
        # among very many classes, where the model's errors come from votes that all differ.
        odds = recipe.doubt * min(error, _USUAL_ERROR) / np.sqrt(n_votes)
        doubt = np.maximum(odds / (1 + odds), error) / max(n_classes / _MOST_CLASSES, 1) ** 0.25
        return _recalibrated(mixture, power, doubt)

    return Beliefs.in_blocks(mixed, slices(poll.n_items, _ITEMS_AT_ONCE))


def _weighted_vote(poll: Poll, modelled: Beliefs) -> Beliefs:
    weight, prior = np.maximum(modelled.weight, _LEAST_INFORMED) ** 2, modelled.prior
    # Where one class holds most items, most narrow wins of a rare class are slips.
    lean = prior ** max(prior.max() - 0.5, 0)
    return Beliefs(poll.cells.item, poll.cells.label, poll.shares(weight, lean), prior, weight)


def _mean_top(poll: Poll, beliefs: Beliefs) -> float:
    """The highest probability of each item that teaches, and of one usual item, on average."""
    top = np.zeros(poll.n_items, beliefs.probability.dtype)
    np.maximum.at(top, beliefs.item, beliefs.probability)
    total = top[poll.teaches].sum(dtype=float) + 1 - _USUAL_ERROR
    return float(total / (poll.teaches.sum() + 1))


def _shared_with_neighbours(vote: Beliefs) -> Beliefs:
    label = np.concatenate([vote.label - 1, vote.label, vote.label + 1])
    return replace(
        vote,
        item=np.tile(vote.item, 3),
        label=np.clip(label, 0, len(vote.prior) - 1),
        probability=np.outer(_TO_NEIGHBOURS, vote.probability).ravel(),
    )


def _mixture(modelled: Beliefs, vote: Beliefs, say: Floats) -> Beliefs:
    """On each item the vote weighs `say` times as much as the model."""
    item, label, cell = distinct_pairs(
        np.concatenate([modelled.item, vote.item]),
        np.concatenate([modelled.label, vote.label]),
        len(vote.prior),
    )
    parts = np.concatenate([modelled.probability, vote.probability * say[vote.item]])
    probability = totals(cell, len(item), parts) / (1 + say)[item]
    return replace(vote, item=item, label=label, probability=probability)


def _recalibrated(mixture: Beliefs, power: Floats, doubt: Floats) -> Beliefs:
    """Each item's probabilities raised to its power, with its doubt given back to the prior."""
    item, n_items = mixture.item, len(power)
    probability = mixture.probability ** power[item]
    kept = (1 - doubt) * totals(item, n_items, mixture.probability)
    probability *= (kept / totals(item, n_items, probability))[item]
    probability += doubt[item] * mixture.prior[mixture.label]
    return replace(mixture, probability=probability.astype(np.float32))
