"""Decoys are labels corrupted on purpose. They show the checks what a wrong label looks like."""

import random

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_strings
from labelstore.records import Keys, Offsets

_MOST_LINES = 5000
_PER_LINE = 2


def decoys_of(labels: pa.Array, keys: Keys) -> tuple[Offsets, pa.Array]:
    """Wrong versions of a fixed sample of the labels: their rows, in order, and their texts."""
    rows = np.sort(np.argsort(keys)[:_MOST_LINES]).repeat(_PER_LINE)
    texts = [labels[row].as_py() for row in rows.tolist()]
    draw = random.Random(0)
    spoilt = [" ".join(_spoil(text, draw.choice(texts), draw).split()) for text in texts]
    differs = [n for n, text in enumerate(spoilt) if text and text.split() != texts[n].split()]
    return rows[differs], to_strings([spoilt[n] for n in differs])


def _spoil(text: str, other: str, draw: random.Random) -> str:
    """A slip in a letter or a word, a line cut short, or another line's text."""
    fault = draw.choices(["letter", "word", "cut", "line"], weights=[3, 3, 1, 1])[0]
    if fault == "line":
        return other
    if fault == "cut":
        return text[: draw.randrange(len(text))]
    split, glue = (list, "") if fault == "letter" else (str.split, " ")
    parts, foreign = split(text), draw.choice(split(other))
    at = draw.randrange(len(parts))
    parts[at : at + 1] = draw.choice([[foreign], [foreign], [], [foreign, parts[at]]])
    return glue.join(parts)
