"""A confusion matrix for each annotator (Dawid and Skene 1979)."""

from labelstore.kinds.classes.consensus import confusions, guessing
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.classes.consensus.matrices import room_for_subtypes


def infer(votes: ClassVotes) -> Beliefs:
    """If full matrices are too large, it falls back to the simpler model in `guessing`."""
    return confusions.plain(votes).beliefs() if room_for_subtypes(votes) else guessing.infer(votes)
