"""Each annotator knows the class or else guesses from their own distribution (Hovy et al. 2013).

A guess is independent of the class, so all classes that nobody voted for have the same likelihood.
The exact posterior is therefore as sparse as the votes, however many classes there are.
"""

import numpy as np

from labelstore.kernels.grouping import totals
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.classes.consensus.rounds import iterate
from labelstore.records import Floats


def infer(votes: ClassVotes, rounds: int | None = None) -> Beliefs:
    probability = votes.start
    lift: Floats = np.full(len(votes.responses.label), 1.0 + votes.n_classes)

    def step() -> float:
        nonlocal probability, lift
        before, prior = probability, votes.prior(probability)
        n_known = votes.n_right(before) * (1 - 1 / lift)  # the other right ones were lucky guesses
        lift = _lift(votes, prior, n_known)
        probability = _posterior(votes, prior, lift)
        return float(np.abs(probability - before).sum() / votes.n_items)

    iterate(step, rounds)
    return votes.beliefs(probability)


def _lift(votes: ClassVotes, prior: Floats, n_known: Floats) -> Floats:
    """Per response: how many times likelier it is to be given when it is right."""
    who, said = votes.responses.annotator, votes.responses.label
    known = totals(who, votes.n_annotators, n_known)
    knows = votes.smoothed(known, votes.n_votes)
    n_guessed = np.maximum(votes.responses.count - n_known, 0)
    usual = totals(said, votes.n_classes, n_guessed) + prior * votes.n_classes
    # Leave each vote out of its own guessing distribution, which with many classes it dominates.
    other_guesses = n_guessed * (1 - 1 / np.maximum(votes.responses.count, 1))
    pseudo = votes.n_classes  # each habit starts with this many guesses like everyone's
    habit = other_guesses + pseudo * (usual / usual.sum())[said]
    habit /= (votes.n_votes - known + pseudo)[who]
    lift: Floats = 1 + (knows / (1 - knows))[who] / habit
    return lift


def _posterior(votes: ClassVotes, prior: Floats, lift: Floats) -> Floats:
    cells = votes.cells
    per_vote = np.log(lift).astype(np.float32)[votes.responses.of_vote]
    score = totals(cells.cell, len(cells.item), per_vote)
    top = np.zeros(votes.n_items)
    np.maximum.at(top, cells.item, score)
    joint = prior[cells.label] * np.exp(np.maximum(score - top[cells.item], -60))
    unvoted = np.maximum(1 - votes.per_item(prior[cells.label]), 0) * np.exp(-np.minimum(top, 60))
    posterior: Floats = joint / (votes.per_item(joint) + unvoted)[cells.item]
    return posterior
