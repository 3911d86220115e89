"""Learning transcriptions."""

from labelstore.steps.learning.texts.flagging import assess
from labelstore.steps.learning.texts.metrics import val_errors
from labelstore.steps.learning.texts.training import train, try_out

__all__ = ["assess", "train", "try_out", "val_errors"]
