"""The model that a task's settings name, with the content that it reads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from labelstore.errors import InputError
from labelstore.kernels.grouping import distinct, rows_of, totals
from labelstore.kernels.hashing import uniform
from labelstore.kinds.classes.learning.questions import Questions
from labelstore.models.base import Examples, Model, Rows, Weights
from labelstore.models.basis import Expanded, KernelBasis
from labelstore.protocols.learning import CannotTrain, Content, Material, Split
from labelstore.records import NONE, Codes, Floats, Keys

if TYPE_CHECKING:
    from labelstore.settings import TaskSettings

PLUG_IN_SIDE = 64
"""The size in pixels of the images that a user's torch module gets."""
_RARE = 200  # a class with fewer examples is never thinned
_SAMPLE_SEED = 2**33


@dataclass(frozen=True)
class Learner:
    model: Model[Floats]
    items: Codes
    content: NDArray[Any]
    """Features or pixels, a row for each of `items`."""
    keys: Keys
    n_classes: int
    most_examples: int

    @classmethod
    def of(cls, material: Material, settings: TaskSettings) -> Learner:
        model, side = _model(settings, material.content)
        items, content = material.content.pixels(side) if side else material.content.embeddings()
        most = settings.head_items if model.cheap else len(items)
        votes = material.votes
        return cls(model, items, content, votes.item_keys[items], votes.n_classes, most)

    def examples(self, questions: Questions) -> tuple[Examples[Floats], Examples[Floats]]:
        """From `train` and `val`."""
        material = questions.material
        train, val = (examples_of(s, self.items, questions) for s in (material.train, material.val))
        if not len(train):
            raise CannotTrain("no item of train has both a label and content")
        if not np.ptp(train.targets, axis=0).any():
            raise CannotTrain("all items of train have the same label")
        most = self.most_examples
        return sampled(train, self.keys, most), sampled(val, self.keys, most)

    def inputs(self, train: Rows, val: Rows, seed: int) -> tuple[Any, dict[str, Weights]]:
        """What the model reads, and whatever it takes to prepare other content in the same way."""
        if not self.model.cheap:
            return self.content, {}
        shuffled = train[np.argsort(uniform(self.keys[train], _SAMPLE_SEED + 1 + seed))]
        basis = KernelBasis.of(self.content, shuffled, self.n_classes)
        return Expanded(self.content, basis, distinct(train, val)), {"basis": basis.weights()}


def _model(settings: TaskSettings, content: Content) -> tuple[Model[Floats], int | None]:
    """The model, and the side of its images if it reads pixels."""
    from labelstore.models import heads, network, plugins, resnet

    if settings.model == "auto":
        return heads.Heads(), None
    if settings.model == "resnet":
        if not content.has_images:
            raise InputError("The model resnet needs images. Attach some, or use --model auto.")
        model = resnet.ResNet(settings.model_size, settings.epochs)
        return model, model.side
    if ":" not in settings.model:
        raise InputError(
            f"{settings.model!r} is not a model for classes. Choose auto, resnet, or your own as "
            "package.module:name."
        )
    plugged = plugins.load(settings.model, settings.epochs)
    on_pixels = content.form == "images" and isinstance(plugged, network.Network)
    return plugged, PLUG_IN_SIDE if on_pixels else None


def examples_of(split: Split, items: Codes, questions: Questions) -> Examples[Floats]:
    """One example for each of `items` in the split, with the mean of its labels as the target."""
    row = rows_of(split.item, items)
    kept = (row != NONE) & (split.weight > 0)
    rows, place = np.unique(row[kept], return_inverse=True)
    weight = split.weight[kept]
    targets = questions.shares(place.astype(np.int32), split.label[kept], weight, len(rows))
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
