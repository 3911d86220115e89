"""The handwriting recogniser: a CRNN trained with CTC on images of single lines."""

from labelstore.models.recogniser.model import LineInputs, NoLinesError, Recogniser

__all__ = ["LineInputs", "NoLinesError", "Recogniser"]
