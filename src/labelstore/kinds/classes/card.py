"""The evidence on an item of a task with classes: a row for each class worth a look."""

from collections import defaultdict
from dataclasses import dataclass, replace

from labelstore.db.cards import NAMES_SHOWN
from labelstore.protocols.card import Answer, Card
from labelstore.protocols.kind import Kind

KEYS = tuple("1234567890")
"""A task with no more classes than keys shows all, so that each keeps its key from card to card."""


@dataclass(frozen=True)
class Row:
    answer: Answer
    share: float
    probability: float | None
    in_label: bool
    in_suggestion: bool
    key: str = ""


def evidence(card: Card, kind: Kind, classes: list[str]) -> list[Row]:
    naming: dict[str, list[Answer]] = defaultdict(list)
    for answer in card.answers:
        for name in kind.classes_in([answer.label]):
            naming[name].append(answer)
    label, suggestion = (kind.classes_in([v] if v else []) for v in (card.label, card.suggestion))

    def row(name: str) -> Row:
        answer = _pooled(name, naming[name])
        probability = card.probabilities.get(name, 0.0) if card.probabilities else None
        share = answer.votes / max(card.n_votes, 1)
        return Row(answer, share, probability, name in label, name in suggestion)

    if len(classes) <= len(KEYS):
        return _with_keys([row(name) for name in classes], classes)
    likely = {name for name, probability in card.probabilities.items() if probability >= 0.01}
    rows = sorted(map(row, sorted({*naming, *likely, *label, *suggestion})), key=_standing)
    return _with_keys(rows[: max(len(KEYS), len(label | suggestion))], classes)


def _with_keys(rows: list[Row], classes: list[str]) -> list[Row]:
    """A class that is called 7 has that key, and no other class ever does."""
    free = (key for key in KEYS if key not in classes)
    return [
        replace(row, key=row.answer.label if row.answer.label in KEYS else next(free, ""))
        for row in rows
    ]


def _pooled(name: str, answers: list[Answer]) -> Answer:
    voters = [voter for answer in answers for voter in answer.voters]
    votes, n_given = sum(a.votes for a in answers), sum(a.n_given for a in answers)
    return Answer(name, votes, n_given, voters[:NAMES_SHOWN])


def _standing(row: Row) -> tuple[bool, bool, float]:
    return not row.in_label, not row.in_suggestion, -row.share - (row.probability or 0)


@dataclass(frozen=True)
class ClassCard:
    kind: Kind

    def evidence(self, card: Card, classes: list[str]) -> object:
        return evidence(card, self.kind, classes)
