"""The public names whose modules load Numba."""

from labelstore.kernels.readings import ChosenTexts, TextShard
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes

__all__ = ["Beliefs", "ChosenTexts", "ClassVotes", "TextShard"]
