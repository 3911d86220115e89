"""Texts as CTC symbols, and their likelihood (Graves et al., 2006)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import regex
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from labelstore.models.training import send

Symbols = NDArray[np.int64]

BLANK = 0
UNKNOWN = 1
"""Stands for every character that training never saw. It is scored, but never read."""
_LEFT_TO_RIGHT = regex.compile(r"\p{bc=L}(?:[^\p{bc=R}\p{bc=AL}]*\p{bc=L})?|\d+(?:[.,:/]\d+)*")
"""A phrase in a left-to-right script, or a number."""


class Alphabet:
    """Symbols are in the order in which the network meets them on a line, `mirrored` or not."""

    def __init__(self, texts: Iterable[str], mirrored: bool = False) -> None:
        self._mirrored = mirrored
        self.characters = ["", "", *sorted(set().union(*texts))]
        self._symbols = {character: symbol for symbol, character in enumerate(self.characters)}

    def __len__(self) -> int:
        return len(self.characters)

    def encode(self, text: str) -> Symbols:
        text = self._reordered(text)
        return np.array([self._symbols.get(character, UNKNOWN) for character in text], np.int64)

    def decode(self, symbols: Iterable[int]) -> str:
        return self._reordered("".join(self.characters[symbol] for symbol in symbols))

    def _reordered(self, text: str) -> str:
        """A mirrored line shows numbers backwards. Applied twice, this gives the text again."""
        return _LEFT_TO_RIGHT.sub(lambda run: run[0][::-1], text) if self._mirrored else text


def frames_needed(text: Symbols) -> int:
    """One for each character, and a blank between equal neighbours."""
    return len(text) + int((text[1:] == text[:-1]).sum())


def losses(log_probabilities: Tensor, line: NDArray[np.intp], texts: Sequence[Symbols]) -> Tensor:
    """-log P of each text on its line of [frame, line, symbol]; infinite if it cannot fit."""
    device = log_probabilities.device
    return F.ctc_loss(
        log_probabilities.index_select(1, send(line, device)),
        send(np.concatenate(texts), device),
        [len(log_probabilities)] * len(texts),  # type: ignore[arg-type]
        [len(text) for text in texts],  # type: ignore[arg-type]
        reduction="none",
    )
