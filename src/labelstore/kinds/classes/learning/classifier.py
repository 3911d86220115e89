"""The model that a task's settings name, with the content that it reads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from labelstore.errors import InputError
from labelstore.kernels.grouping import distinct, rows_of, totals
from labelstore.kernels.hashing import uniform
from labelstore.kinds.classes.learning.encoding import LabelEncoding
from labelstore.models import registry
from labelstore.models.base import Examples, Model, ReadsPixels, Rows, Weights
from labelstore.models.basis import Expanded, KernelBasis
from labelstore.protocols.learning import CannotTrain, ContentReader, Split, TaskData
from labelstore.records import NONE, Codes, Floats, Keys

if TYPE_CHECKING:
    from labelstore.settings import TaskSettings

PLUG_IN_SIDE = 64
"""The size in pixels of the images that a user's torch module gets."""
_RARE = 200  # a class with fewer examples is never subsampled
_SAMPLE_SEED = 2**33


@dataclass(frozen=True)
class Classifier:
    model: Model[Floats]
    items: Codes
    content: NDArray[Any]
    """Features or pixels, a row for each of `items`."""
    keys: Keys
    n_classes: int
    most_examples: int

    @classmethod
    def of(cls, data: TaskData, settings: TaskSettings) -> Classifier:
        model = registry.load(settings)
        side = _image_side(model, settings.model, data.content)
        items, content = data.content.pixels(side) if side else data.content.embeddings()
        most = settings.head_items if model.cheap else len(items)
        votes = data.votes
        return cls(model, items, content, votes.item_keys[items], votes.n_classes, most)

    def examples(self, encoding: LabelEncoding) -> tuple[Examples[Floats], Examples[Floats]]:
        """The examples of `train` and of `val`. Raises CannotTrain."""
        data = encoding.data
        train, val = (examples_of(s, self.items, encoding) for s in (data.train, data.val))
        if not len(train):
            raise CannotTrain("no item of train has both a label and content")
        if not np.ptp(train.targets, axis=0).any():
            raise CannotTrain("all items of train have the same label")
        most = self.most_examples
        return sampled(train, self.keys, most), sampled(val, self.keys, most)

    def inputs(self, train: Rows, val: Rows, seed: int) -> tuple[Any, dict[str, Weights]]:
        """What the model reads, and the weights that prepare other content in the same way."""
        if not self.model.cheap:
            return self.content, {}
        shuffled = train[np.argsort(uniform(self.keys[train], _SAMPLE_SEED + 1 + seed))]
        basis = KernelBasis.of(self.content, shuffled, self.n_classes)
        return Expanded(self.content, basis, distinct(train, val)), {"basis": basis.weights()}


def _image_side(model: Model[Floats], name: str, content: ContentReader) -> int | None:
    """The side of the model's images, or None if it reads features."""
    from labelstore.models.network import Network

    if isinstance(model, ReadsPixels):
        if not content.has_images:
            raise InputError(f"The model {name} needs images. Attach some, or use --model auto.")
        return model.side
    return PLUG_IN_SIDE if content.form == "images" and isinstance(model, Network) else None


def examples_of(split: Split, items: Codes, encoding: LabelEncoding) -> Examples[Floats]:
    """One example for each of `items` in the split, with the mean of its labels as the target."""
    row = rows_of(split.item, items)
    kept = (row != NONE) & (split.weight > 0)
    rows, place = np.unique(row[kept], return_inverse=True)
    weight = split.weight[kept]
    targets = encoding.shares(place.astype(np.int32), split.label[kept], weight, len(rows))
    per_row = totals(place, len(rows), weight)
    return Examples(rows, targets, per_row / per_row.mean() if len(rows) else per_row)


def sampled(examples: Examples[Floats], keys: Keys, most: int) -> Examples[Floats]:
    """About `most` of the examples, by their rows' keys, with every example of a rare class."""
    if len(examples) <= most:
        return examples
    has_class = examples.targets > 0.5
    rare = has_class[:, has_class.sum(axis=0) < _RARE].any(axis=1)
    drawn = uniform(keys[examples.rows], _SAMPLE_SEED) < most / len(examples)
    return examples.select(rare | drawn)
