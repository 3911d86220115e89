"""The card of a task with classes: a row for each class worth a look, with its key."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from labelstore.kinds.classes import ClassKind
from labelstore.protocols.card import NAMES_SHOWN, Card, CardLayout, LabelVotes

KEYS = tuple("1234567890")


@dataclass(frozen=True)
class ClassRow:
    given: LabelVotes
    share: float
    probability: float | None
    in_label: bool
    in_suggestion: bool
    key: str = ""


class ClassCard(CardLayout):
    kind: ClassKind
    template_folders: ClassVar[tuple[Path, ...]] = (Path(__file__).with_name("templates"),)

    def evidence(self, card: Card, classes: list[str]) -> list[ClassRow]:
        classes_in = self.kind.classes_in
        by_class: dict[str, list[LabelVotes]] = defaultdict(list)
        for given in card.given:
            for name in classes_in([given.label]):
                by_class[name].append(given)
        label, suggestion = (classes_in([v] if v else []) for v in (card.label, card.suggestion))

        def row(name: str) -> ClassRow:
            given = _pooled(name, by_class[name])
            probability = card.probabilities.get(name, 0.0) if card.probabilities else None
            share = given.votes / max(card.n_votes, 1)
            return ClassRow(given, share, probability, name in label, name in suggestion)

        # If all classes fit, all are shown, so that each keeps its key from card to card.
        if len(classes) <= len(KEYS):
            return _with_keys([row(name) for name in classes], classes)
        likely = {name for name, probability in card.probabilities.items() if probability >= 0.01}
        rows = sorted(map(row, sorted({*by_class, *likely, *label, *suggestion})), key=_rank)
        return _with_keys(rows[: max(len(KEYS), len(label | suggestion))], classes)

    def filter_classes(self, classes: list[str]) -> list[str]:
        return classes

    def overview_order(self, n_items: Mapping[str, int]) -> list[str]:
        return list(n_items) if self.kind.ordered else super().overview_order(n_items)


def _with_keys(rows: list[ClassRow], classes: list[str]) -> list[ClassRow]:
    """A class that is called 7 has that key, and no other class ever does."""
    free = (key for key in KEYS if key not in classes)
    return [
        replace(row, key=row.given.label if row.given.label in KEYS else next(free, ""))
        for row in rows
    ]


def _pooled(name: str, given: list[LabelVotes]) -> LabelVotes:
    voters = [voter for each in given for voter in each.voters]
    votes, n_given = sum(each.votes for each in given), sum(each.n_given for each in given)
    return LabelVotes(name, votes, n_given, voters[:NAMES_SHOWN])


def _rank(row: ClassRow) -> tuple[bool, bool, float]:
    return not row.in_label, not row.in_suggestion, -row.share - (row.probability or 0)
