"""What passes between a reviewer and the store."""

from dataclasses import dataclass, field
from typing import Literal

from labelstore.db.review import Pool, Progress
from labelstore.protocols.card import Card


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
