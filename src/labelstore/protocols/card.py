"""An item as a reviewer sees it, and how a kind of label lays it out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

if TYPE_CHECKING:
    from labelstore.protocols.kind import Kind

NAMES_SHOWN = 8
"""A card names at most this many of the annotators who gave one label."""


class Voter(NamedTuple):
    name: str | None
    """None for an anonymous vote."""
    agreement: float | None
    machine: bool


@dataclass(frozen=True)
class LabelVotes:
    """The votes for one label, or for one class."""

    label: str
    votes: int
    """The number of votes that count."""
    n_given: int
    """The same, plus machines' votes that do not count."""
    voters: list[Voter]
    """The most trusted of those who gave them."""


class Prediction(NamedTuple):
    label: str
    confidence: float | None
    out_of_fold: bool


class Picture(NamedTuple):
    """An attached image, and its place in a pack file."""

    hash: str
    pack: str
    start: int
    size: int


@dataclass(frozen=True)
class Card:
    """An item, with everything that a reviewer needs to decide on it."""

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
    given: list[LabelVotes]
    """The labels that it was given, the commonest first."""
    prediction: Prediction | None
    probabilities: dict[str, float]
    picture: Picture | None
    text: str | None
    image_reference: str | None
    evidence: Any = None
    """What `CardLayout.evidence` returned, for the kind's templates."""

    @property
    def n_votes(self) -> int:
        return sum(each.votes for each in self.given)


class CardLayout:
    """How a kind appears on the review page and in the report.

    As it stands, it lists an item's votes and lets a reviewer accept, type or remove a label.
    """

    template_folders: ClassVar[tuple[Path, ...]] = ()
    """Folders searched in turn for these files. A missing file falls back to the plain one.

    - `evidence.html` has a card's votes and controls. It is given `card` and `layout`.
    - `keys.html` has the kind's rows of the help sheet.
    - `suspects.html` is the report's list of flagged items. It may extend `plain/suspects.html`.
    - `card.css` is loaded by the page and copied into the report, which may show other kinds too.
    - `card.js` exports `setUp(stage, chooseLabel)`. If the kind overrides `spell`, it also exports
      `spell(label)`.
    """
    flag_reasons: ClassVar[Mapping[str, str]] = {
        "suspect": "The weighted votes favour another label.",
        "ambiguous": "No label is clearly right: the evidence is divided.",
        "disputed": "Most votes cast since the decision go against it.",
    }

    def __init__(self, kind: Kind) -> None:
        self.kind = kind

    def evidence(self, card: Card, classes: list[str]) -> object:
        """Whatever the kind's templates need beyond the card's own fields."""
        return None

    def spell(self, label: str) -> str:
        """A stored label as a person would write it."""
        return label

    def explain_flag(self, card: Card) -> str:
        """A sentence on why the item is flagged, or nothing if it is not."""
        if card.reason == "suspect" and card.prediction and not card.unchecked_reason:
            return "Votes and models together favour another label."
        return self.flag_reasons.get(card.reason or "", "")

    def filter_classes(self, classes: list[str]) -> list[str]:
        """The classes by which reviewers can filter the queue. With none, there is no grid."""
        return []

    def overview_order(self, n_items: Mapping[str, int]) -> list[str]:
        """The order of the overview's classes. `n_items` has them in the task's own order."""
        return sorted(n_items, key=lambda name: -n_items[name])
