"""One item's texts side by side, for a person to compare."""

from typing import NamedTuple

import numpy as np

from labelstore.arrays import to_strings
from labelstore.kinds.texts.alignment import align
from labelstore.kinds.texts.tokens import tokenise

_PASSING = 0.5  # a reader wants equal words in one column, even where a similar word would do


class Word(NamedTuple):
    text: str
    """Empty where this text has no word in the column."""
    differs: bool
    """Whether it differs from the first text's word in this column."""


def compare_votes(texts: list[str]) -> list[list[Word]]:
    """A row for each text, and a column for each slot of their word alignment."""
    tokens = tokenise(to_strings([text.strip() for text in texts]), "word")
    word, letters = tokens.gist()
    alignment = align(word, tokens.offsets, np.array([0, len(texts)]), letters, _PASSING)
    rows = [[""] * alignment.n_slots for _ in texts]
    typed = tokens.strings(np.arange(len(tokens))).to_pylist()
    for row, slot, text in zip(tokens.text, alignment.slot, typed, strict=True):
        rows[row][slot] = text.strip()
    return [
        [Word(text, text != first) for text, first in zip(row, rows[0], strict=True)]
        for row in rows
    ]
