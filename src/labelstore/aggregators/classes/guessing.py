"""Each annotator knows the answer, or else guesses by their own habit (Hovy et al. 2013).

A guess says nothing of the class, so all classes that nobody voted for are alike. That makes the
exact posterior as sparse as the votes, however many classes there are.
"""

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes.crowd import Crowd
from labelstore.aggregators.classes.rounds import settle
from labelstore.kernels.grouping import totals
from labelstore.records import Floats


def infer(crowd: Crowd, rounds: int | None = None) -> Beliefs:
    probability = crowd.start
    lift: Floats = np.full(len(crowd.answers.label), 1.0 + crowd.n_classes)

    def step() -> float:
        nonlocal probability, lift
        before, prior = probability, crowd.prior(probability)
        n_known = crowd.n_right(before) * (1 - 1 / lift)  # the other right ones were lucky guesses
        lift = _lift(crowd, prior, n_known)
        probability = _posterior(crowd, prior, lift)
        return float(np.abs(probability - before).sum() / crowd.n_items)

    settle(step, rounds)
    return crowd.beliefs(probability)


def _lift(crowd: Crowd, prior: Floats, n_known: Floats) -> Floats:
    """Per answer: how many times likelier it is to be given when it is right."""
    who, said = crowd.answers.annotator, crowd.answers.label
    known = totals(who, crowd.votes.n_annotators, n_known)
    knows = crowd.smoothed(known, crowd.n_votes)
    n_guessed = np.maximum(crowd.answers.count - n_known, 0)
    usual = totals(said, crowd.n_classes, n_guessed) + prior * crowd.n_classes
    # A vote must not pass for a habit of its own making, as it would among many classes.
    other_guesses = n_guessed * (1 - 1 / np.maximum(crowd.answers.count, 1))
    imagined = crowd.n_classes  # guesses like the whole crowd's, that each habit starts with
    habit = other_guesses + imagined * (usual / usual.sum())[said]
    habit /= (crowd.n_votes - known + imagined)[who]
    lift: Floats = 1 + (knows / (1 - knows))[who] / habit
    return lift


def _posterior(crowd: Crowd, prior: Floats, lift: Floats) -> Floats:
    cells = crowd.cells
    per_vote = np.log(lift).astype(np.float32)[crowd.answers.of_vote]
    score = totals(cells.cell, len(cells.item), per_vote)
    top = np.zeros(crowd.n_items)
    np.maximum.at(top, cells.item, score)
    joint = prior[cells.label] * np.exp(np.maximum(score - top[cells.item], -60))
    unvoted = np.maximum(1 - crowd.per_item(prior[cells.label]), 0) * np.exp(-np.minimum(top, 60))
    posterior: Floats = joint / (crowd.per_item(joint) + unvoted)[cells.item]
    return posterior
