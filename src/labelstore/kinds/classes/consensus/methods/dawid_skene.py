"""A confusion matrix for each annotator (Dawid and Skene 1979)."""

from labelstore.kinds.classes.consensus import confusions, guessing
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.matrices import room_for_subtypes
from labelstore.kinds.classes.consensus.poll import Poll


def infer(poll: Poll) -> Beliefs:
    """Where whole matrices do not fit, they have the two-part form that `guessing` gives them."""
    return confusions.plain(poll).beliefs() if room_for_subtypes(poll) else guessing.infer(poll)
