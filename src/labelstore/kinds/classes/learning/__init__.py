"""Learning class labels."""

from labelstore.kinds.classes.learning.flagging import assess
from labelstore.kinds.classes.learning.training import train, try_out, val_errors

__all__ = ["assess", "train", "try_out", "val_errors"]
