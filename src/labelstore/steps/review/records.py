"""What passes between a reviewer and the store."""

from dataclasses import dataclass, field
from typing import Literal

from labelstore.db.review import Pool, Progress
from labelstore.protocols.card import Card, CardLayout


@dataclass(frozen=True)
class ClaimRequest:
    """A reviewer's request for more items. Items are given by their cards' ids."""

    reviewer: str
    count: int = 8
    pool: Pool = "flags"
    reason: str | None = None
    in_class: str | None = None
    holding: list[int] = field(default_factory=list)
    """The items that the reviewer still has open. Their other claims are released."""
    skipped: list[int] = field(default_factory=list)
    forget_skips: bool = False


@dataclass(frozen=True)
class Claimed:
    """The items that a reviewer has just claimed, and the state of the queue."""

    layout: CardLayout
    cards: list[Card]
    lost: list[int]
    """Items of `holding` that went to another reviewer after their claim lapsed."""
    waiting: int
    expected_wrong: float | None
    """The expected number of wrong labels among those waiting, or None if none has a score."""
    held_by_others: int
    skipped: int
    reasons: dict[str, int]
    classes: dict[str, int]
    progress: Progress


@dataclass(frozen=True)
class CardDecision:
    """A decision, with the version of the card that the reviewer saw."""

    id: int
    version: int
    action: Literal["label", "remove", "undo"]
    label: str | None = None
    """Accepting a label names it too, since a run may have changed it meanwhile."""
