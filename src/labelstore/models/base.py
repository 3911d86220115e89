"""What every model is given, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from labelstore.arrays import to_arrow
from labelstore.records import Floats, Mask

Rows = NDArray[np.intp]
Weights = dict[str, NDArray[Any]]
"""Named arrays, which the store keeps as a safetensors file."""

Answers = TypeVar("Answers")
"""What is taught and predicted: `Floats` as [row, class], or an Arrow array of texts."""


@dataclass(frozen=True)
class Examples(Generic[Answers]):
    """Rows of the inputs, each with a target. A row may occur more than once, or there be none.

    A class target is a distribution: one-hot for `cxe`, the NDA for `kld`. The two losses differ
    by a constant, so a model needs only cross-entropy against soft targets.
    """

    rows: Rows
    targets: Answers
    weight: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, keep: Mask) -> Examples[Answers]:
        targets: Any = self.targets
        is_array = isinstance(targets, np.ndarray)
        targets = targets[keep] if is_array else targets.filter(to_arrow(keep))
        return Examples(self.rows[keep], targets, self.weight[keep])


@dataclass(frozen=True)
class Lesson(Generic[Answers]):
    """One fit: learn from `train`, stop and select on `val`, then predict the rows of `predict`."""

    name: str
    """Unique within a training and safe as a file name, such as `kld-fold3`."""
    train: Examples[Answers]
    val: Examples[Answers]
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
    """A folder that is the same when an interrupted training is repeated, and only then."""


@dataclass(frozen=True)
class Fitted(Generic[Answers]):
    predicted: Answers
    """For the lesson's `predict` rows, in their order. Class outputs are float32 probabilities."""
    weights: Weights = field(default_factory=dict)
    details: dict[str, Floats] = field(default_factory=dict)
    """Further numbers for each predicted row, such as a reading's confidence."""


class Model(Protocol[Answers]):
    """A frozen, picklable description of a model. It holds no fitted state."""

    @property
    def cheap(self) -> bool:
        """Whether a fit takes moments.

        A cheap model gets many lessons at once, and is retrained on assisted labels. Any other
        gets one lesson in each work item, and asks for a GPU.
        """

    def fit(
        self, inputs: Any, lessons: Sequence[Lesson[Answers]], setup: Setup
    ) -> list[Fitted[Answers]]:
        """One result for each lesson, the same each time on the same CPU.

        `inputs` has a row for each item with content: float32 features as [row, feature], uint8
        pixels as [row, channel, y, x], or whatever else this model reads.
        """
