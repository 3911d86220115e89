"""Learning multi-label sets: as for classes, with each class a yes-or-no question."""

from labelstore.steps.learning.classes import assess, train, try_out, val_errors

__all__ = ["assess", "train", "try_out", "val_errors"]
