"""The learner of classes and of sets of classes."""

from labelstore.kinds.classes.learning.flagging import assess, needs_probabilities
from labelstore.kinds.classes.learning.training import compare, train, val_errors
from labelstore.protocols.learning import ComparisonDefaults

__all__ = ["assess", "compare", "comparison_defaults", "needs_probabilities", "train", "val_errors"]

comparison_defaults = ComparisonDefaults(("consensus", "nda", "votes", "assisted"), seeds=3)
