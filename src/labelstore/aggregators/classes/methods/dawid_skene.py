"""A confusion matrix for each annotator (Dawid and Skene 1979)."""

from labelstore.aggregators.beliefs import Beliefs
from labelstore.aggregators.classes import confusions, guessing
from labelstore.aggregators.classes.matrices import room_for_subtypes
from labelstore.aggregators.classes.poll import Poll


def infer(poll: Poll) -> Beliefs:
    """Where whole matrices do not fit, they have the two-part form that `guessing` gives them."""
    return confusions.plain(poll).beliefs() if room_for_subtypes(poll) else guessing.infer(poll)
