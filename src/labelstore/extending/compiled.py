"""The public names whose modules load Numba."""

from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.texts.readings import ChosenTexts, TextShard

__all__ = ["Beliefs", "ChosenTexts", "ClassVotes", "TextShard"]
