"""The evidence on an item of a task with classes: a row for each class worth a look."""

from collections import defaultdict
from dataclasses import dataclass

from labelstore.db.cards import NAMES_SHOWN
from labelstore.kinds import Kind
from labelstore.steps.review.records import Answer, Card

ROWS = 10
"""One for each digit key. A task with no more classes than this shows all, always in one order."""


@dataclass(frozen=True)
class Row:
    answer: Answer
    share: float
    probability: float | None
    in_label: bool
    in_suggestion: bool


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

    if len(classes) <= ROWS:
        return [row(name) for name in classes]
    likely = {name for name, probability in card.probabilities.items() if probability >= 0.01}
    rows = sorted(map(row, sorted({*naming, *likely, *label, *suggestion})), key=_standing)
    return rows[: max(ROWS, len(label | suggestion))]


def _pooled(name: str, answers: list[Answer]) -> Answer:
    voters = [voter for answer in answers for voter in answer.voters]
    votes, n_given = sum(a.votes for a in answers), sum(a.n_given for a in answers)
    return Answer(name, votes, n_given, voters[:NAMES_SHOWN])


def _standing(row: Row) -> tuple[bool, bool, float]:
    return not row.in_label, not row.in_suggestion, -row.share - (row.probability or 0)
