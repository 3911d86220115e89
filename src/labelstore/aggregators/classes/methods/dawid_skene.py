"""A confusion matrix for each annotator (Dawid and Skene 1979)."""

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import guessing, hierarchy
from labelstore.aggregators.classes.crowd import Crowd
from labelstore.aggregators.classes.matrices import room_for_subtypes


def infer(crowd: Crowd, smoothing: float = 2, rounds: int | None = None) -> Beliefs:
    """Where whole matrices do not fit, they have the two-part form that `guessing` gives them."""
    if not room_for_subtypes(crowd):
        return guessing.infer(crowd, rounds)
    return hierarchy.plain(crowd, smoothing, rounds)
