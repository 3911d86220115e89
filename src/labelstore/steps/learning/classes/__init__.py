"""Learning class labels."""

from labelstore.steps.learning.classes.flagging import assess
from labelstore.steps.learning.classes.training import train, try_out, val_errors

__all__ = ["assess", "train", "try_out", "val_errors"]
