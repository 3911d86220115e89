"""What every model is given, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from labelstore.arrays import to_arrow
from labelstore.records import Floats, Mask

Rows = NDArray[np.intp]
Weights = dict[str, NDArray[Any]]
"""Named arrays, which the store keeps as a safetensors file."""

Targets = TypeVar("Targets")
"""What a model learns and predicts: `Floats` as [row, class], or an Arrow array of texts."""


@dataclass(frozen=True)
class Examples(Generic[Targets]):
    """Rows of the inputs, each with a target. A row may recur, and there may be no rows.

    A class target is a distribution: one-hot for `cxe`, the NDA for `kld`. The two losses differ
    by a constant, so a model needs only cross-entropy against soft targets.
    """

    rows: Rows
    targets: Targets
    weight: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, keep: Mask) -> Examples[Targets]:
        targets: Any = self.targets
        is_array = isinstance(targets, np.ndarray)
        targets = targets[keep] if is_array else targets.filter(to_arrow(keep))
        return Examples(self.rows[keep], targets, self.weight[keep])


@dataclass(frozen=True)
class FitSpec(Generic[Targets]):
    """One fit: learn from `train`, stop and select on `val`, then predict the rows of `predict`."""

    name: str
    """Unique within a training and safe as a file name, such as `kld-fold3`."""
    train: Examples[Targets]
    val: Examples[Targets]
    predict: Rows


@dataclass(frozen=True)
class Setup:
    """Where and how a model trains."""

    device: str = "auto"
    """A torch device, or `auto` for CUDA where the machine that does the work has it."""
    seed: int = 0
    multilabel: bool = False
    """Whether each class is a yes-or-no question of its own: sigmoids in place of a softmax."""
    checkpoints: Path | None = None
    """Where to save progress. Only a repeat of an interrupted training gets the same folder."""


@dataclass(frozen=True)
class Fitted(Generic[Targets]):
    predicted: Targets
    """For the spec's `predict` rows, in their order. Class outputs are float32 probabilities."""
    weights: Weights = field(default_factory=dict)
    details: dict[str, Floats] = field(default_factory=dict)
    """Further numbers for each predicted row, such as a reading's confidence."""


class Model(Protocol[Targets]):
    """A frozen, picklable description of a model. It holds no fitted state."""

    @property
    def cheap(self) -> bool:
        """Whether this is a linear head. Other models, including those of packages, say False.

        A cheap model gets all its specs in one call, reads features in a kernel basis, and is also
        trained on assisted labels. Any other gets one spec in each call, on a GPU if there is one.
        """

    def fit(
        self, inputs: Any, specs: Sequence[FitSpec[Targets]], setup: Setup
    ) -> list[Fitted[Targets]]:
        """One result for each spec, the same each time on the same CPU.

        `inputs` has a row for each item with content: float32 features as [row, feature], uint8
        pixels as [row, channel, y, x], or whatever else this model reads.
        """


@runtime_checkable
class ReadsPixels(Protocol):
    """A model with a `side` gets square images of that many pixels in place of features."""

    @property
    def side(self) -> int: ...
