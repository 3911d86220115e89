"""What the steps give to each shape's learning module, and what they store of its results."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.kernels.coding import Coded
from labelstore.protocols.kind import Kind
from labelstore.records import Codes, Floats, Keys, Mask, MethodOptions, Votes

if TYPE_CHECKING:
    from labelstore.models.base import Setup, Weights
    from labelstore.models.executor import Executor
    from labelstore.settings import TaskSettings

ENSEMBLE = "ensemble"


def judges(models: Collection[str]) -> tuple[list[str], list[str]]:
    """Those whose probabilities check labels: our own, and the attached ones."""
    # cxe and kld learnt the crowd's mistakes too, and would be rewarded for repeating them.
    own = ["assisted"] if "assisted" in models else [n for n in ("cxe", "kld") if n in models]
    return own, sorted(set(models) - {"cxe", "kld", "assisted", ENSEMBLE})


class CannotTrain(Exception):
    """Nothing can be learnt from the task as it stands. The message says why; it is no failure."""


class Content(Protocol):
    """A task's content. Each reader gives the codes of the items that have it, in order."""

    @property
    def form(self) -> str | None:
        """features, images or texts."""

    @property
    def has_images(self) -> bool:
        """Whatever the form."""

    def embeddings(self) -> tuple[Codes, Floats]: ...

    def pixels(self, side: int) -> tuple[Codes, NDArray[np.uint8]]: ...

    def image_bytes(self) -> tuple[Codes, pa.Array]: ...

    def outside(self) -> dict[str, tuple[Codes, Floats]]:
        """Attached predictions by name, as [row, class code]."""


@dataclass(frozen=True)
class Split:
    """The rows of the view `train`, `val` or `test`, sorted. In `train` an item may recur."""

    item: Codes
    label: Codes
    weight: Floats


@dataclass(frozen=True)
class Material:
    """A task at one moment. Arrays are per item, and label codes index `votes.labels`."""

    kind: Kind
    options: MethodOptions
    votes: Votes
    """Those that count."""
    everyone: Votes
    """Those, and the machines'."""
    independent: Votes
    """Everyone's as the method gets them, less the votes of annotators who copy another."""
    method: str
    """The one that gave `consensus`."""
    names: pa.Array
    group_keys: Keys
    """Of the item's group, or else its own key."""
    consensus: Codes
    """What the votes say, or the machines where nobody voted; NONE without either."""
    confidence: Floats
    is_tie: Mask
    agreement: Floats
    gold: Codes
    known: Codes
    """A decision's label, else gold, else NONE."""
    split: NDArray[np.int8]
    """An index into SPLITS, before any filter."""
    train: Split
    val: Split
    test: Split
    content: Content

    @property
    def is_untold(self) -> Mask:
        """Per item: whether it has one vote, in a task where nothing says how good a vote is."""
        untold: Mask = np.isnan(self.confidence) & (np.diff(self.independent.offsets) == 1)
        return untold


@dataclass(frozen=True)
class Predicted:
    """One model's predictions, a row for each item that it could score, in the items' order."""

    item: Codes
    label: Coded
    confidence: Floats
    entropy: Floats
    out_of_fold: Mask
    probabilities: Floats | None = None
    """[row, class]"""
    details: pa.Table | None = None
    """Whatever else `assess` needs: item (code), name, text (or NULL), value."""


class Metric(NamedTuple):
    model: str
    split: str
    reference: str
    """consensus or gold."""
    label: int
    """A class code, or NONE for the total."""
    metric: str
    value: float


@dataclass(frozen=True)
class Trained:
    models: dict[str, Predicted]
    main: str
    """The model that speaks for the rest."""
    metrics: list[Metric]
    headline: str
    """The metric to quote."""
    weights: dict[str, Weights]
    """By file name, without a suffix."""
    notes: list[str] = field(default_factory=list)
    duplicates: tuple[Codes, Codes, Floats] | None = None
    """Items, a near-duplicate of each in an earlier split, and their distance."""


@dataclass(frozen=True)
class Assessed:
    """Per item, about its `consensus`: the views lay gold and decisions over this."""

    suspicion: Floats
    """NaN without a label."""
    assisted: Coded
    assisted_confidence: Floats
    vote_value: Floats
    """How much one more vote is worth, on any scale."""
    unchecked: Coded
    """Why no model checked the item; NONE where one did."""
    reason: Coded
    """Why the item is flagged, in a word; NONE for no flag. The suggestion is `assisted`."""
    notes: list[str] = field(default_factory=list)


class Alternative(NamedTuple):
    """What to train on in one row of a comparison."""

    material: Material
    seed: int


class Learning(Protocol):
    """The functions of a shape's module."""

    def train(
        self, material: Material, settings: TaskSettings, setup: Setup, executor: Executor
    ) -> Trained: ...

    def val_errors(self, material: Material, predicted: Predicted) -> Floats:
        """Per row of `val`: the prediction's error, or NaN where there is no prediction."""

    def assess(
        self, material: Material, models: dict[str, Predicted], settings: TaskSettings
    ) -> Assessed:
        """`models` is empty where none was trained."""

    def try_out(
        self,
        alternatives: Sequence[Alternative],
        settings: TaskSettings,
        setup: Setup,
        executor: Executor,
    ) -> list[list[Metric]]:
        """Fit one model to each alternative, with no folds, and give its totals on val and test."""
