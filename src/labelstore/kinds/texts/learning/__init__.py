"""Learning transcriptions."""

from labelstore.kinds.texts.learning.flagging import assess
from labelstore.kinds.texts.learning.metrics import val_errors
from labelstore.kinds.texts.learning.training import train, try_out

__all__ = ["assess", "train", "try_out", "val_errors"]
