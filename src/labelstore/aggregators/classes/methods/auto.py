"""The default: a model of the annotators, checked by a vote in which the informed weigh most.

The model sees biases, but takes votes for independent, so it grows too sure and can bend what a
class means. The vote can do neither.
"""

from dataclasses import dataclass, replace

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import guessing, hierarchy
from labelstore.aggregators.classes.crowd import Crowd
from labelstore.aggregators.classes.matrices import room_for_subtypes
from labelstore.kernels.grouping import distinct_pairs, totals
from labelstore.records import Codes, Floats

_ROUNDS = 20
_LEAST_INFORMED = 0.01  # so that an item with only spammers' votes still has a winner
_TO_NEIGHBOURS = (0.05, 0.9, 0.05)  # how a vote for an ordered class is shared out
# The ends of the ranges that the calibration was measured on, beyond which it is not extended.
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


def infer(crowd: Crowd) -> Beliefs:
    return mix(crowd, model(crowd, Recipe()), Recipe())


def model(crowd: Crowd, recipe: Recipe) -> Beliefs:
    if room_for_subtypes(crowd) < 2:
        return guessing.infer(crowd, _ROUNDS)
    return hierarchy.clear_and_murky(crowd, recipe.smoothing, _ROUNDS)


def mix(crowd: Crowd, modelled: Beliefs, recipe: Recipe) -> Beliefs:
    weight = np.maximum(modelled.weight, _LEAST_INFORMED) ** 2
    support = crowd.weigh(weight)
    share = support / crowd.per_item(support)[crowd.cells.item]
    mixture = _mixture(crowd, replace(modelled, weight=weight), share, recipe.vote)

    # Shares of a vote are no probabilities. A lead means more among many classes, where agreement
    # is seldom luck; among many votes; and in a crowd whose leads are usually narrow.
    n_votes = np.diff(crowd.votes.offsets)
    n_classes = min(1 / (modelled.prior**2).sum(), _MOST_CLASSES)  # rare ones count for little
    usual_share = max(_mean_top(crowd, crowd.cells.item, share), _LEAST_SHARE)
    power = recipe.sharpening * n_classes**0.25 * n_votes**0.1 / usual_share**2

    # On a task that the model finds hard, even a unanimous few are often wrong.
    error = 1 - _mean_top(crowd, modelled.item, modelled.probability)
    odds = recipe.doubt * min(error, _USUAL_ERROR) / np.sqrt(n_votes)
    return _recalibrated(mixture, power, doubt=np.maximum(odds / (1 + odds), error))


def _mixture(crowd: Crowd, modelled: Beliefs, share: Floats, vote: float) -> Beliefs:
    """The more votes an item has, the more the model overrates them, and the less it is heard."""
    item, label = crowd.cells.item, crowd.cells.label
    if crowd.votes.labels.ordered:
        item, share = np.tile(item, 3), np.outer(_TO_NEIGHBOURS, share).ravel()
        label = np.clip(np.concatenate([label - 1, label, label + 1]), 0, crowd.n_classes - 1)
    say = vote * np.sqrt(np.diff(crowd.votes.offsets))
    parts = np.concatenate([modelled.probability, share * say[item]])
    item, label, cell = distinct_pairs(
        np.concatenate([modelled.item, item]),
        np.concatenate([modelled.label, label]),
        crowd.n_classes,
    )
    probability = totals(cell, len(item), parts) / (1 + say)[item]
    return replace(modelled, item=item, label=label, probability=probability)


def _mean_top(crowd: Crowd, item: Codes, probability: Floats) -> float:
    """The highest probability of each item that teaches, and of one usual item, on average."""
    top = np.zeros(crowd.n_items, probability.dtype)
    np.maximum.at(top, item, probability)
    total = top[crowd.teaches].sum(dtype=float) + 1 - _USUAL_ERROR
    return float(total / (crowd.teaches.sum() + 1))


def _recalibrated(mixture: Beliefs, power: Floats, doubt: Floats) -> Beliefs:
    """Each item's probabilities raised to its power, with its doubt given back to the prior."""
    item, n_items = mixture.item, len(power)
    probability = mixture.probability ** power[item]
    kept = (1 - doubt) * totals(item, n_items, mixture.probability)
    probability *= (kept / totals(item, n_items, probability))[item]
    probability += doubt[item] * mixture.prior[mixture.label]
    return replace(mixture, probability=probability)
