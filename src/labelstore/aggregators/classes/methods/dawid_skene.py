"""A confusion matrix for each annotator (Dawid and Skene 1979)."""

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import guessing, hierarchy
from labelstore.aggregators.classes.matrices import room_for_subtypes
from labelstore.aggregators.classes.poll import Poll


def infer(poll: Poll, smoothing: float = 2, rounds: int | None = None) -> Beliefs:
    """Where whole matrices do not fit, they have the two-part form that `guessing` gives them."""
    if not room_for_subtypes(poll):
        return guessing.infer(poll, rounds)
    return hierarchy.plain(poll, smoothing, rounds)
