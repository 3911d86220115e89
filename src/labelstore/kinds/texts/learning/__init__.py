"""The learner of transcriptions."""

from labelstore.kinds.texts.learning.flagging import assess, needs_probabilities
from labelstore.kinds.texts.learning.metrics import val_errors
from labelstore.kinds.texts.learning.training import compare, train
from labelstore.protocols.learning import ComparisonDefaults

__all__ = ["assess", "compare", "comparison_defaults", "needs_probabilities", "train", "val_errors"]

comparison_defaults = ComparisonDefaults(
    ("random", "rasa", "rover", "votes", "all-votes", "everything"), seeds=1
)
