"""What the train, flag and compare steps give to a kind's learner, and what it returns."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.arrays import to_strings
from labelstore.kernels.coding import Coded
from labelstore.protocols.kind import Kind
from labelstore.records import NONE, Codes, Floats, Keys, Mask, MethodOptions, Votes

if TYPE_CHECKING:
    from labelstore.models.base import Setup, Weights
    from labelstore.models.executor import Executor
    from labelstore.settings import TaskSettings

ENSEMBLE = "ensemble"
NOT_SCORED = "no model has scored it"
TRAINED_ON = "its models were trained on it"
"""The reasons for `Assessed.unchecked` that any kind may have."""


class CannotTrain(Exception):
    """Nothing can be learnt from the task. The run succeeds, and reports this as the reason."""


class ContentReader(Protocol):
    """A task's content. Each reader gives the codes of the items that have it, in order."""

    @property
    def form(self) -> str | None:
        """What models read: features, images or texts. It is None if nothing is attached."""

    @property
    def has_images(self) -> bool:
        """Whether images are attached, even if models read another form."""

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
class TaskData:
    """A task at one moment. Arrays are per item, and label codes index `votes.labels`."""

    kind: Kind
    options: MethodOptions
    votes: Votes
    """The votes that count towards the consensus."""
    everyone: Votes
    """`votes` together with the machines' votes."""
    independent: Votes
    """`everyone` without the votes of annotators who copy another."""
    method: str
    """The method that gave `consensus`."""
    names: pa.Array
    group_keys: Keys
    """The key of the item's group, or its own key if it has no group."""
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
    content: ContentReader

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "val": self.val, "test": self.test}

    @property
    def has_only_unrated_vote(self) -> Mask:
        """Per item: whether it has one vote, in a task where nothing says how good a vote is."""
        unrated: Mask = np.isnan(self.confidence) & (np.diff(self.independent.offsets) == 1)
        return unrated

    def vote_value(self, doubt: Floats, is_checked: Mask) -> Floats:
        """Per item: the chance that its best label is wrong, over the root of its number of votes.

        If many votes still disagree, one more will change little. An item that neither a second
        vote nor a model has checked gets 1 more, so that it comes first. Annotators' skill is
        learnt from second votes, and would look too low if only doubtful items had them.
        """
        n_votes = np.diff(self.independent.offsets)
        value: Floats = doubt / np.sqrt(np.maximum(n_votes, 1)) + ((n_votes < 2) & ~is_checked)
        return value


@dataclass(frozen=True)
class Predicted:
    """One model's predictions, a row for each item that it could score, in the items' order."""

    item: Codes
    label: Coded
    confidence: Floats
    entropy: Floats
    out_of_fold: Mask
    probabilities: Floats | None = None
    """[row, class]. In `assess`, a probability that was not stored is NaN."""
    details: pa.Table | None = None
    """Whatever else `assess` needs: item (code), name, text (or NULL), value."""


class Metric(NamedTuple):
    model: str
    split: str | None
    """None for a figure that is not of one split. The view `model_metrics` leaves those out."""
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
    """The model whose score is reported and decides on promotion."""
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
    """Per item, about its `consensus`. The views apply gold and decisions afterwards."""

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


def first_reason(reasons: Mapping[str, Mask]) -> Coded:
    """Per item: the first reason whose mask holds, or NONE."""
    codes = np.select(list(reasons.values()), list(range(len(reasons))), NONE)
    return Coded(codes.astype(np.int32), to_strings(list(reasons)))


class ModelTrial(NamedTuple):
    """One fit in a comparison."""

    data: TaskData
    seed: int


class ComparisonDefaults(NamedTuple):
    """What `compare` tries unless it is told otherwise."""

    labels: tuple[str, ...]
    seeds: int


class Learner(Protocol):
    """How a kind trains models and checks labels. A module with these members will do."""

    @property
    def comparison_defaults(self) -> ComparisonDefaults: ...

    def train(
        self, data: TaskData, settings: TaskSettings, setup: Setup, executor: Executor
    ) -> Trained:
        """Raises CannotTrain."""

    def val_errors(self, data: TaskData, predicted: Predicted) -> Floats:
        """Per row of `val`: the prediction's error, or NaN where there is no prediction."""

    def needs_probabilities(self, models: Collection[str], settings: TaskSettings) -> set[str]:
        """The models whose probabilities `assess` uses. The others' are not loaded."""

    def assess(
        self, data: TaskData, models: dict[str, Predicted], settings: TaskSettings
    ) -> Assessed:
        """`models` is empty where none was trained."""

    def compare(
        self, trials: Sequence[ModelTrial], settings: TaskSettings, setup: Setup, executor: Executor
    ) -> list[list[Metric]]:
        """Fit one model for each trial, with no folds, and give its totals on val and test."""


class NoModels:
    """The learner of a kind without models. It flags ties and labels of low confidence."""

    comparison_defaults = ComparisonDefaults(("consensus",), seeds=1)

    def reason(self, kind: Kind) -> CannotTrain:
        return CannotTrain(f"there are no models for {kind.name} labels")

    def train(
        self, data: TaskData, settings: TaskSettings, setup: Setup, executor: Executor
    ) -> Trained:
        raise self.reason(data.kind)

    def val_errors(self, data: TaskData, predicted: Predicted) -> Floats:
        return np.full(len(data.val.item), np.nan)

    def needs_probabilities(self, models: Collection[str], settings: TaskSettings) -> set[str]:
        return set()

    def assess(
        self, data: TaskData, models: dict[str, Predicted], settings: TaskSettings
    ) -> Assessed:
        labelled, suspicion = data.consensus != NONE, 1 - data.confidence
        is_checked = np.zeros(len(labelled), bool)
        doubted = data.is_tie | (suspicion >= settings.min_suspicion)
        return Assessed(
            suspicion,
            assisted=Coded(data.consensus, data.votes.labels.texts),
            assisted_confidence=data.confidence,
            vote_value=data.vote_value(np.nan_to_num(suspicion, nan=1), is_checked),
            unchecked=first_reason({NOT_SCORED: ~is_checked}),
            reason=first_reason({"ambiguous": labelled & doubted}),
        )

    def compare(
        self, trials: Sequence[ModelTrial], settings: TaskSettings, setup: Setup, executor: Executor
    ) -> list[list[Metric]]:
        raise self.reason(trials[0].data.kind)
