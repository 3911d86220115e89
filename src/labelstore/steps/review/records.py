"""What passes between a reviewer and the store."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from labelstore.db.review import Pool, Progress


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
    """Votes and model side by side, as the module for the task's shape lays them out."""

    @property
    def n_votes(self) -> int:
        return sum(answer.votes for answer in self.answers)


@dataclass(frozen=True)
class Wanted:
    """A reviewer's request for more items. Items are given by their cards' ids."""

    reviewer: str
    count: int = 8
    pool: Pool = "flags"
    reason: str | None = None
    in_class: str | None = None
    holding: list[int] = field(default_factory=list)
    """Those still in hand. The reviewer's other items go back to the queue."""
    skipped: list[int] = field(default_factory=list)
    forget_skips: bool = False


@dataclass(frozen=True)
class Hand:
    """Items that are one reviewer's for now, and the state of the queue that they came from."""

    shape: str
    cards: list[Card]
    lost: list[int]
    """Of those in hand: the ones that went to another reviewer after their claim lapsed."""
    waiting: int
    expected_wrong: float | None
    """Among those waiting; None if none of them has a score."""
    held_by_others: int
    skipped: int
    reasons: dict[str, int]
    classes: dict[str, int]
    progress: Progress


@dataclass(frozen=True)
class Choice:
    """A decision, made on a card."""

    id: int
    version: int
    action: Literal["label", "remove", "undo"]
    label: str | None = None
    """Spelled out also to accept it, since a run may have changed it meanwhile."""
