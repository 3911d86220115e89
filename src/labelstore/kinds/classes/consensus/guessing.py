"""Each annotator knows the answer, or else guesses by their own habit (Hovy et al. 2013).

A guess says nothing of the class, so all classes that nobody voted for are alike. That makes the
exact posterior as sparse as the votes, however many classes there are.
"""

import numpy as np

from labelstore.kernels.grouping import totals
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.poll import Poll
from labelstore.kinds.classes.consensus.rounds import settle
from labelstore.records import Floats


def infer(poll: Poll, rounds: int | None = None) -> Beliefs:
    probability = poll.start
    lift: Floats = np.full(len(poll.answers.label), 1.0 + poll.n_classes)

    def step() -> float:
        nonlocal probability, lift
        before, prior = probability, poll.prior(probability)
        n_known = poll.n_right(before) * (1 - 1 / lift)  # the other right ones were lucky guesses
        lift = _lift(poll, prior, n_known)
        probability = _posterior(poll, prior, lift)
        return float(np.abs(probability - before).sum() / poll.n_items)

    settle(step, rounds)
    return poll.beliefs(probability)


def _lift(poll: Poll, prior: Floats, n_known: Floats) -> Floats:
    """Per answer: how many times likelier it is to be given when it is right."""
    who, said = poll.answers.annotator, poll.answers.label
    known = totals(who, poll.votes.n_annotators, n_known)
    knows = poll.smoothed(known, poll.n_votes)
    n_guessed = np.maximum(poll.answers.count - n_known, 0)
    usual = totals(said, poll.n_classes, n_guessed) + prior * poll.n_classes
    # A vote must not pass for a habit of its own making, as it would among many classes.
    other_guesses = n_guessed * (1 - 1 / np.maximum(poll.answers.count, 1))
    imagined = poll.n_classes  # guesses like the whole crowd's, that each habit starts with
    habit = other_guesses + imagined * (usual / usual.sum())[said]
    habit /= (poll.n_votes - known + imagined)[who]
    lift: Floats = 1 + (knows / (1 - knows))[who] / habit
    return lift


def _posterior(poll: Poll, prior: Floats, lift: Floats) -> Floats:
    cells = poll.cells
    per_vote = np.log(lift).astype(np.float32)[poll.answers.of_vote]
    score = totals(cells.cell, len(cells.item), per_vote)
    top = np.zeros(poll.n_items)
    np.maximum.at(top, cells.item, score)
    joint = prior[cells.label] * np.exp(np.maximum(score - top[cells.item], -60))
    unvoted = np.maximum(1 - poll.per_item(prior[cells.label]), 0) * np.exp(-np.minimum(top, 60))
    posterior: Floats = joint / (poll.per_item(joint) + unvoted)[cells.item]
    return posterior
