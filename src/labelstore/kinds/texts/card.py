"""The card of a transcription: its versions aligned, word under word."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from labelstore.kinds.texts.consensus.differences import Word, compare_votes
from labelstore.protocols.card import Card, CardLayout, LabelVotes

VOTES_SHOWN = 9
"""A card shows this many distinct texts, one for each digit key."""
_LINE = 94  # characters, counting two between words


@dataclass(frozen=True)
class Version:
    role: str
    """label, suggestion, model or vote."""
    text: str
    given: LabelVotes | None = None


@dataclass(frozen=True)
class Aligned:
    versions: list[Version]
    lines: list[list[list[Word]]]
    """[line, version, word]: the alignment, cut to the width of a page."""


class TextCard(CardLayout):
    template_folders = (Path(__file__).with_name("templates"),)
    flag_reasons: ClassVar[Mapping[str, str]] = {
        **CardLayout.flag_reasons,
        "length": "The text is too long or too short for its image.",
        "unreadable": "The recogniser reads the image differently.",
        "disagreement": "The transcriptions differ.",
    }

    def evidence(self, card: Card, classes: list[str]) -> Aligned:
        named = {
            "label": card.label,
            "suggestion": card.suggestion,
            "model": card.prediction.label if card.prediction else None,
        }
        versions = [Version(role, text) for role, text in named.items() if text and text.strip()]
        versions += [Version("vote", given.label, given) for given in card.given[:VOTES_SHOWN]]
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
