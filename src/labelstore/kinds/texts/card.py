"""The evidence on a transcription: its versions aligned, word under word."""

from dataclasses import dataclass

from labelstore.kinds.texts.consensus.differences import Word, compare_votes
from labelstore.protocols.card import Answer, Card
from labelstore.protocols.kind import Kind

VOTES_SHOWN = 9
"""Distinct texts: one for each digit key."""
_LINE = 94  # characters, counting two between words


@dataclass(frozen=True)
class Version:
    role: str
    """label, suggestion, model or vote."""
    text: str
    answer: Answer | None = None


@dataclass(frozen=True)
class Aligned:
    versions: list[Version]
    lines: list[list[list[Word]]]
    """[line, version, word]: the alignment, cut to the width of a page."""


def evidence(card: Card) -> Aligned:
    named = {
        "label": card.label,
        "suggestion": card.suggestion,
        "model": card.prediction.label if card.prediction else None,
    }
    versions = [Version(role, text) for role, text in named.items() if text and text.strip()]
    versions += [Version("vote", answer.label, answer) for answer in card.answers[:VOTES_SHOWN]]
    if not versions:
        return Aligned([], [])
    rows = compare_votes([version.text for version in versions])
    return Aligned(versions, [[row[part] for row in rows] for part in _lines(rows)])


def _lines(rows: list[list[Word]]) -> list[slice]:
    starts, filled = [0], 0
    for index, column in enumerate(zip(*rows, strict=True)):
        width = max(len(word.text) for word in column) + 2
        if filled and filled + width > _LINE:
            starts.append(index)
            filled = 0
        filled += width
    return [slice(*ends) for ends in zip(starts, [*starts[1:], None], strict=True)]


@dataclass(frozen=True)
class TextCard:
    kind: Kind

    def evidence(self, card: Card, classes: list[str]) -> object:
        return evidence(card)
