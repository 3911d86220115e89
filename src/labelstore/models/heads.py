"""Linear heads on fixed features, many fitted at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labelstore.models.base import Examples, Fitted, Lesson, Rows, Setup
from labelstore.models.devices import torch_device
from labelstore.records import Floats

_PENALTIES = [3.0**-power for power in range(-1, 8)]  # strongest first
_PENALTIES_WITHOUT_VAL = 4
_STEPS_PER_PENALTY = 4
_CELLS_AT_ONCE = 2**24  # rows x lessons x classes
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Heads:
    """Logistic regression with soft targets, on features of about unit length.

    Each head follows a path from a strong weight penalty to a weak one, and stops early where its
    loss on `val` no longer falls. Lessons share matrix products and nothing else.
    """

    cheap = True

    def fit(
        self, inputs: Any, lessons: Sequence[Lesson[Floats]], setup: Setup
    ) -> list[Fitted[Floats]]:
        device = torch_device(setup.device)
        cells = max(lesson.train.targets.size for lesson in lessons)
        bounds = [*range(0, len(lessons), max(_CELLS_AT_ONCE // cells, 1)), len(lessons)]
        heads = []
        for start, stop in pairwise(bounds):
            together = lessons[start:stop]
            train = _Batch.of(inputs, [each.train for each in together], setup.multilabel, device)
            val = _Batch.of(inputs, [each.val for each in together], setup.multilabel, device)
            heads += list(_follow_path(train, val))
        predicted = _predict(inputs, heads, [each.predict for each in lessons], setup.multilabel)
        return [
            Fitted(
                outputs, {"weight": head[:, :-1].cpu().numpy(), "bias": head[:, -1].cpu().numpy()}
            )
            for outputs, head in zip(predicted, heads, strict=True)
        ]


@dataclass(frozen=True)
class _Batch:
    """The examples of several lessons over the union of their rows."""

    features: Tensor
    """[row, feature], ending in a column of ones."""
    mass: Tensor
    """[lesson, class, row]: the targets, each times its weight."""
    weight: Tensor
    """[lesson, 1, row]: zero where the lesson lacks the row."""
    multilabel: bool

    @classmethod
    def of(
        cls,
        inputs: Any,
        examples: Sequence[Examples[Floats]],
        multilabel: bool,
        device: torch.device,
    ) -> "_Batch":
        rows = np.unique(np.concatenate([each.rows for each in examples]))
        mass = torch.zeros(len(examples), len(rows), examples[0].targets.shape[1])
        weight = torch.zeros(len(examples), len(rows))
        for index, each in enumerate(examples):
            place = torch.tensor(np.searchsorted(rows, each.rows))
            weighted = torch.tensor(each.targets * each.weight[:, None], dtype=torch.float32)
            mass[index].index_add_(0, place, weighted)
            weight[index].index_add_(0, place, torch.tensor(each.weight, dtype=torch.float32))
        return cls(
            _with_ones(inputs[rows], device),
            mass.mT.contiguous().to(device),
            weight[:, None].to(device),
            multilabel,
        )

    def logits(self, heads: Tensor) -> Tensor:
        return heads @ self.features.T

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.multilabel else logits.softmax(dim=1)

    def loss(self, logits: Tensor) -> Tensor:
        """Per lesson: the summed cross-entropy."""
        if self.multilabel:
            normaliser = torch.nn.functional.softplus(logits)
        else:
            normaliser = logits.logsumexp(dim=1, keepdim=True)
        return _dot(self.weight, normaliser) - _dot(self.mass, logits)

    def curvature(self, probabilities: Tensor, shift: Tensor) -> Tensor:
        """Per lesson: the loss's second derivative along a shift of the logits."""
        moved = probabilities * shift
        mean = moved if self.multilabel else moved.sum(dim=1, keepdim=True)
        return _dot(self.weight * moved, shift) - _dot(self.weight * mean, mean)


def _follow_path(train: _Batch, val: _Batch) -> Tensor:
    """[lesson, class, feature]: each lesson's head at the penalty that suits its `val` best."""
    n_lessons, n_classes, _ = train.mass.shape
    heads = train.mass.new_zeros(n_lessons, n_classes, train.features.shape[1])
    # Half an example of each class keeps the bias of a class with no examples finite.
    share = (train.mass.sum(dim=2) + 0.5) / (train.weight.sum(dim=2) + 1)
    heads[:, :, -1] = share.logit() if train.multilabel else share.log()
    spread = train.weight @ train.features.square()
    best, lowest = heads, heads.new_full((n_lessons, 1, 1), torch.inf)
    going = torch.ones_like(lowest, dtype=torch.bool)
    has_val = val.weight.sum(dim=2, keepdim=True) > 0
    for taken, penalty in enumerate(_PENALTIES):
        heads = _descend(train, heads, spread, penalty)
        loss = val.loss(val.logits(heads))
        going &= torch.where(has_val, loss < lowest, taken < _PENALTIES_WITHOUT_VAL)
        if not going.any():
            break
        best, lowest = torch.where(going, heads, best), loss
    return best


def _descend(train: _Batch, heads: Tensor, spread: Tensor, penalty: float) -> Tensor:
    """Conjugate gradients (Polak and Ribière), scaled by the Hessian's diagonal."""
    logits = train.logits(heads)
    decay = torch.full_like(heads[0, 0], penalty)
    decay[-1] = 0
    probabilities = train.probabilities(logits)
    doubt = (train.weight * probabilities * (1 - probabilities)).sum(dim=2, keepdim=True)
    hessian = spread * (doubt + 0.5) / train.weight.sum(dim=2, keepdim=True) + penalty
    direction = last_gradient = torch.zeros_like(heads)
    last_size = heads.new_ones(len(heads), 1, 1)
    for _ in range(_STEPS_PER_PENALTY):
        gradient = (train.weight * probabilities - train.mass) @ train.features + decay * heads
        scaled = gradient / hessian
        momentum = (_dot(scaled, gradient - last_gradient) / last_size).clamp(min=0)
        direction = momentum * direction - scaled
        last_gradient, last_size = gradient, _dot(scaled, gradient) + 1e-20
        shift = train.logits(direction)
        curvature = train.curvature(probabilities, shift) + _dot(decay * direction, direction)
        step = -_dot(gradient, direction) / (curvature + 1e-20)
        # Newton's step trusts a parabola, which holds only while the logits move little.
        reach = 4 / (shift.abs().amax(dim=(1, 2), keepdim=True) + 1e-20)
        step = step.clamp(-reach, reach)
        heads, logits = heads + step * direction, logits + step * shift
        probabilities = train.probabilities(logits)
    return heads


def _predict(
    inputs: Any, heads: Sequence[Tensor], wanted: Sequence[Rows], multilabel: bool
) -> list[Floats]:
    """Each head's probabilities for its rows, reading every row once."""
    rows = np.unique(np.concatenate(wanted))
    places = [np.searchsorted(rows, each) for each in wanted]
    predicted: list[Floats] = [np.empty((len(each), len(heads[0])), np.float32) for each in wanted]
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        features = _with_ones(inputs[rows[start : start + _ROWS_AT_ONCE]], heads[0].device)
        for head, place, outputs in zip(heads, places, predicted, strict=True):
            here = (start <= place) & (place < start + _ROWS_AT_ONCE)
            logits = (features @ head.T)[place[here] - start]
            outputs[here] = (logits.sigmoid() if multilabel else logits.softmax(1)).cpu().numpy()
    return predicted


def _with_ones(features: Floats, device: torch.device) -> Tensor:
    return torch.nn.functional.pad(torch.from_numpy(features).to(device), (0, 1), value=1.0)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=(1, 2), keepdim=True)
