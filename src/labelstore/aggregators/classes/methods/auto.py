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

_ROUNDS = 20
_LEAST_INFORMED = 0.01  # so that an item with only spammers' votes still has a winner
_USUAL_ERROR = 0.1  # assumed of a task until votes on the same item say otherwise
_MOST_DOUBT = 1 / 3
_MOST_CLASSES = 10  # that the sharpening was measured on


@dataclass(frozen=True)
class Recipe:
    """The constants, which benchmarks/consensus.py checks by leaving one data set out."""

    smoothing: float = 4
    """Imagined votes for each cell of an annotator's matrix."""
    vote: float = 1.5
    """The vote's weight against the model's, on an item with one vote."""
    sharpening: float = 0.7
    doubt: float = 4


def infer(crowd: Crowd) -> Beliefs:
    return mix(crowd, model(crowd, Recipe()), Recipe())


def model(crowd: Crowd, recipe: Recipe) -> Beliefs:
    if room_for_subtypes(crowd) < 2:
        return guessing.infer(crowd, _ROUNDS)
    return hierarchy.clear_and_murky(crowd, recipe.smoothing, _ROUNDS)


def mix(crowd: Crowd, modelled: Beliefs, recipe: Recipe) -> Beliefs:
    mixture = _with_the_vote(crowd, modelled, recipe.vote)
    return _calibrated(crowd, mixture, _expected_error(crowd, modelled), recipe)


def _with_the_vote(crowd: Crowd, modelled: Beliefs, vote: float) -> Beliefs:
    """The more votes an item has, the more the model overrates them, and the less it is heard."""
    cells = crowd.cells
    weight = np.maximum(modelled.weight, _LEAST_INFORMED) ** 2
    support = crowd.weigh(weight)
    say = vote * np.sqrt(np.diff(crowd.votes.offsets))
    support *= (say / crowd.per_item(support))[cells.item]
    item, label, cell = distinct_pairs(
        np.concatenate([modelled.item, cells.item]),
        np.concatenate([modelled.label, cells.label]),
        crowd.n_classes,
    )
    mixture = totals(cell, len(item), np.concatenate([modelled.probability, support]))
    mixture /= (1 + say)[item]
    return Beliefs(item, label, mixture, modelled.prior, weight)


def _expected_error(crowd: Crowd, modelled: Beliefs) -> float:
    """The share of the task's labels that the model itself expects to be wrong."""
    top = np.zeros(crowd.n_items, modelled.probability.dtype)
    np.maximum.at(top, modelled.item, modelled.probability)
    errors = 1 - top[crowd.teaches]
    return float((errors.sum(dtype=float) + _USUAL_ERROR) / (len(errors) + 1))


def _calibrated(crowd: Crowd, mixture: Beliefs, error: float, recipe: Recipe) -> Beliefs:
    """Shares of a vote are no probabilities.

    A lead means more among many classes, where agreement is seldom luck, and among many votes.
    And on a hard task even a unanimous few are often wrong, so some belief returns to the prior.
    """
    item, n_votes = mixture.item, np.diff(crowd.votes.offsets)
    n_classes = min(1 / (mixture.prior**2).sum(), _MOST_CLASSES)  # rare ones count for little
    power = recipe.sharpening * np.sqrt(n_classes) * n_votes**0.1
    doubt = recipe.doubt * error / np.sqrt(n_votes)
    doubt = np.minimum(doubt / (1 + doubt), _MOST_DOUBT)

    probability = mixture.probability ** power[item]
    kept = (1 - doubt) * totals(item, crowd.n_items, mixture.probability)
    probability *= (kept / totals(item, crowd.n_items, probability))[item]
    probability += doubt[item] * mixture.prior[mixture.label]
    return replace(mixture, probability=probability)
