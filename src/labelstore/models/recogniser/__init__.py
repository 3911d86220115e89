"""The handwriting recogniser: a CRNN trained with CTC on images of single lines."""

from labelstore.models.recogniser.model import LineInputs, Recogniser

__all__ = ["LineInputs", "Recogniser"]
