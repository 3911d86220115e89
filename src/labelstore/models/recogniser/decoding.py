"""From frames to text: prefix beam search, guided by a character n-gram of the training texts."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from heapq import nlargest

import numpy as np

from labelstore.models.recogniser.ctc import BLANK, UNKNOWN, Symbols
from labelstore.records import Floats

Prefix = tuple[int, ...]

ORDER = 6
DISCOUNT = 0.85
LANGUAGE_WEIGHT = 0.4
BONUS = 1.0
"""Added to the log score for each character, since the n-gram favours short texts."""
BEAM = 12
UNLIKELY = 1e-3
"""A symbol under this probability in a frame is not followed."""
MAX_CHARACTERS = 1_000_000
"""The n-gram learns from this much text at most, which bounds its memory."""


class Language:
    """An interpolated Kneser-Ney model of the next symbol (Chen and Goodman, 1999)."""

    def __init__(self, texts: Iterable[Symbols], n_symbols: int) -> None:
        grams: Counter[Prefix] = Counter()
        characters = 0
        for text in texts:
            padded = [BLANK] * (ORDER - 1) + text.tolist()
            grams.update(zip(*(padded[i:] for i in range(ORDER)), strict=False))
            if (characters := characters + len(text)) > MAX_CHARACTERS:
                break
        self._after: dict[Prefix, dict[int, int]] = defaultdict(dict)
        for _ in range(ORDER):
            for gram, count in grams.items():
                self._after[gram[:-1]][gram[-1]] = count
            grams = Counter(gram[1:] for gram in grams)  # in how many contexts it occurs
        self._n_symbols = n_symbols
        self.probability = lru_cache(2**18)(self._probability)

    def _probability(self, context: Prefix, symbol: int) -> float:
        shorter = self.probability(context[1:], symbol) if context else 1 / self._n_symbols
        if not (counts := self._after.get(context)):
            return shorter
        own = max(counts.get(symbol, 0) - DISCOUNT, 0)
        return (own + DISCOUNT * len(counts) * shorter) / sum(counts.values())


def search(probabilities: Floats, language: Language) -> Prefix:
    """The best text for [frame, symbol], summing over its alignments (Hannun et al., 2014)."""
    start, bonus = (BLANK,) * (ORDER - 1), math.exp(BONUS)
    # For each prefix: the score of its paths that end in a blank, and of those that do not.
    beam: dict[Prefix, list[float]] = {start: [1.0, 0.0]}
    for frame in probabilities:
        likely = np.flatnonzero(frame > UNLIKELY)
        likely = likely[likely > UNKNOWN]
        likely = likely[np.argsort(-frame[likely], kind="stable")[:BEAM]]
        options = list(zip(likely.tolist(), frame[likely].tolist(), strict=True))
        blank = max(float(frame[BLANK]), 1e-30)
        grown: dict[Prefix, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for prefix, (closed, open_) in beam.items():
            grown[prefix][0] += (closed + open_) * blank
            for symbol, probability in options:
                paths = closed + open_
                if symbol == prefix[-1]:
                    grown[prefix][1] += open_ * probability
                    paths = closed
                fluency = language.probability(prefix[1 - ORDER :], symbol) ** LANGUAGE_WEIGHT
                grown[(*prefix, symbol)][1] += paths * probability * fluency * bonus
        best = nlargest(BEAM, grown.items(), key=lambda entry: sum(entry[1]))
        top = sum(best[0][1])
        beam = {p: [a / top, b / top] for p, (a, b) in best if a + b > top * UNLIKELY**2}
    return next(iter(beam))[len(start) :]
