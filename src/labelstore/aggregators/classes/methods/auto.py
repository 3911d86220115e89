"""The default: a model of the annotators, checked by a vote in which the informed weigh most.

The model sees biases, but takes votes for independent, so it grows too sure and can bend what a
class means. The vote can do neither. Their mixture is then softened, as even a unanimous crowd
is sometimes wrong.
"""

from dataclasses import dataclass

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import guessing, hierarchy
from labelstore.aggregators.classes.crowd import Crowd
from labelstore.aggregators.classes.matrices import room_for_subtypes
from labelstore.kernels.grouping import distinct_pairs, totals
from labelstore.records import Floats

_ROUNDS = 20
_LEAST_INFORMED = 0.01  # so that an item with only spammers' votes still has a winner


@dataclass(frozen=True)
class Recipe:
    """The constants, which benchmarks/consensus.py checks by leaving one data set out."""

    smoothing: float = 6
    """Imagined votes for each cell of an annotator's matrix."""
    vote: float = 1.1
    """The vote's weight against the model's, times the root of the item's number of votes."""
    doubt: float = 0.3
    """Imagined votes on each item, spread as the classes are."""
    sharpening: float = 0.1
    """The mixture is raised to the power (votes x classes / 10) ** sharpening."""


def infer(crowd: Crowd) -> Beliefs:
    return mix(crowd, model(crowd, Recipe()), Recipe())


def model(crowd: Crowd, recipe: Recipe) -> Beliefs:
    if room_for_subtypes(crowd) < 2:
        return guessing.infer(crowd, _ROUNDS)
    return hierarchy.clear_and_murky(crowd, recipe.smoothing, _ROUNDS)


def mix(crowd: Crowd, modelled: Beliefs, recipe: Recipe) -> Beliefs:
    cells, n_votes = crowd.cells, np.diff(crowd.votes.offsets)
    weight = np.maximum(modelled.weight, _LEAST_INFORMED) ** 2
    support = crowd.weigh(weight)
    say = recipe.vote * np.sqrt(n_votes)
    voted = support * (say / crowd.per_item(support))[cells.item]

    item, label, cell = distinct_pairs(
        np.concatenate([modelled.item, cells.item]),
        np.concatenate([modelled.label, cells.label]),
        crowd.n_classes,
    )
    mixture = totals(cell, len(item), np.concatenate([modelled.probability, voted]))
    mixture /= (1 + say)[item]

    def per_item(per_cell: Floats) -> Floats:
        return totals(item, crowd.n_items, per_cell)

    n_classes = 1 / (modelled.prior**2).sum()  # rare ones count for little
    sharp = mixture ** ((n_votes * n_classes / 10) ** recipe.sharpening)[item]
    doubt = recipe.doubt / (n_votes + recipe.doubt)
    probability = sharp * ((1 - doubt) * per_item(mixture) / per_item(sharp))[item]
    probability += doubt[item] * modelled.prior[label]
    return Beliefs(item, label, probability, modelled.prior, weight)
