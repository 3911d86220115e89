"""An item as a reviewer sees it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol


class Voter(NamedTuple):
    name: str | None
    """None for an anonymous vote."""
    agreement: float | None
    machine: bool


@dataclass(frozen=True)
class Answer:
    """The votes for one label, or for one class."""

    label: str
    votes: int
    """Those that count."""
    n_given: int
    """Those, and the machines'."""
    voters: list[Voter]
    """A few of them."""


class Prediction(NamedTuple):
    label: str
    confidence: float | None
    out_of_fold: bool


class Picture(NamedTuple):
    """An attached image, and where it lies."""

    hash: str
    pack: str
    start: int
    size: int


@dataclass(frozen=True)
class Card:
    """An item, with all that a decision on it rests on."""

    id: int
    item: str
    version: int
    """How many decisions it has had, undone or not."""
    label: str | None
    label_source: str | None
    removed: bool
    reason: str | None
    """None unless its flag is open."""
    score: float | None
    suggestion: str | None
    """None unless it differs from the label."""
    unchecked_reason: str | None
    answers: list[Answer]
    """The most given first."""
    prediction: Prediction | None
    probabilities: dict[str, float]
    picture: Picture | None
    text: str | None
    image_reference: str | None
    evidence: Any = None
    """Votes and model side by side, as `Kind.evidence` lays them out."""

    @property
    def n_votes(self) -> int:
        return sum(answer.votes for answer in self.answers)


class CardLayout(Protocol):
    def evidence(self, card: Card, classes: list[str]) -> object:
        """An item's votes and predictions, laid out for this kind's template."""
