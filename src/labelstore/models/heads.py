"""Linear heads on fixed features, many fitted at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from labelstore.kernels.grouping import distinct, slices
from labelstore.models.base import Examples, FitSpec, Fitted, Rows, Setup
from labelstore.models.basis import Expanded
from labelstore.models.devices import torch_device
from labelstore.models.training import precision
from labelstore.records import Floats

if TYPE_CHECKING:
    from labelstore.settings.models import TrainSettings

_PATH = [(3.0**-power, steps) for power, steps in enumerate([1, 1, 2, 3, 3, 3, 3, 3, 3], -1)]
"""Penalties, and the steps taken at each. Under a strong one the loss is nearly a parabola."""
_PENALTIES_WITHOUT_VAL = 4
_REACH = 4  # the most that one step may move a logit
_CELLS_AT_ONCE = 2**22  # rows x specs x classes
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Heads:
    """Logistic regression with soft targets, on features of about unit length.

    Each head follows a path from a strong weight penalty to a weak one, and stops early where its
    loss on `val` no longer falls. The fits share matrix products and nothing else.
    """

    cheap = True

    def fit(
        self, inputs: Any, specs: Sequence[FitSpec[Floats]], setup: Setup
    ) -> list[Fitted[Floats]]:
        device = torch_device(setup.device)
        cells = max(spec.train.targets.size for spec in specs)
        heads = []
        for some in slices(len(specs), max(_CELLS_AT_ONCE // cells, 1)):
            together = specs[some]
            train = _Batch.of(inputs, [each.train for each in together], setup.multilabel, device)
            val = _Batch.of(inputs, [each.val for each in together], setup.multilabel, device)
            heads += list(_follow_path(train, val))
        predicted = _predict(inputs, heads, [each.predict for each in specs], setup.multilabel)
        return [
            Fitted(
                outputs, {"weight": head[:, :-1].cpu().numpy(), "bias": head[:, -1].cpu().numpy()}
            )
            for outputs, head in zip(predicted, heads, strict=True)
        ]


def from_settings(settings: "TrainSettings") -> Heads:
    return Heads()


@dataclass(frozen=True)
class _Batch:
    """The examples of several specs over the union of their rows."""

    features: Tensor
    """[row, feature], ending in a column of ones. Only these are held in low precision."""
    mass: Tensor
    """[spec, class, row]: the targets, each times its weight."""
    weight: Tensor
    """[spec, 1, row]: zero where the spec lacks the row."""
    multilabel: bool

    @classmethod
    def of(
        cls,
        inputs: Any,
        examples: Sequence[Examples[Floats]],
        multilabel: bool,
        device: torch.device,
    ) -> "_Batch":
        rows = distinct(*(each.rows for each in examples))
        mass = torch.zeros(len(examples), len(rows), examples[0].targets.shape[1])
        weight = torch.zeros(len(examples), len(rows))
        for index, each in enumerate(examples):
            place = torch.tensor(np.searchsorted(rows, each.rows))
            weighted = torch.tensor(each.targets * each.weight[:, None], dtype=torch.float32)
            mass[index].index_add_(0, place, weighted)
            weight[index].index_add_(0, place, torch.tensor(each.weight, dtype=torch.float32))
        # bfloat16 triples a CPU's speed, and moves the loss by under 0.001. A GPU has no need.
        dtype = precision(device) if device.type == "cpu" else torch.float32
        features = torch.ones(len(rows), inputs[rows[:0]].shape[1] + 1, dtype=dtype, device=device)
        for part in slices(len(rows), _ROWS_AT_ONCE):
            features[part, :-1] = torch.from_numpy(inputs[rows[part]])
        return cls(
            features,
            mass.mT.contiguous().to(device),
            weight[:, None].to(device),
            multilabel,
        )

    def logits(self, heads: Tensor) -> Tensor:
        return (heads.to(self.features.dtype) @ self.features.T).float()

    def gradient(self, probabilities: Tensor) -> Tensor:
        errors = (self.weight * probabilities).sub_(self.mass)
        return (errors.to(self.features.dtype) @ self.features).float()

    def loss(self, logits: Tensor) -> Tensor:
        """Per spec: the summed cross-entropy."""
        if self.multilabel:
            normaliser = torch.nn.functional.softplus(logits)
        else:
            normaliser = logits.logsumexp(dim=1, keepdim=True)
        return _dot(self.weight, normaliser) - _dot(self.mass, logits)

    def curvature(self, probabilities: Tensor, shift: Tensor) -> Tensor:
        """Per spec: the loss's second derivative along a shift of the logits."""
        moved = probabilities * shift
        mean = moved if self.multilabel else moved.sum(dim=1, keepdim=True)
        squared_mean = mean.square().sum(dim=1, keepdim=True)
        return _dot(self.weight, moved.mul_(shift).sum(dim=1, keepdim=True) - squared_mean)


def _follow_path(train: _Batch, val: _Batch) -> Tensor:
    """[spec, class, feature]: each spec's head at the penalty that suits its `val` best."""
    best, lowest = train.mass.new_zeros(()), train.mass.new_full((), torch.inf)
    has_val = val.weight.sum(dim=2, keepdim=True) > 0
    going = torch.ones_like(has_val)
    for taken, heads in enumerate(_path(train)):
        loss = val.loss(val.logits(heads))
        going &= torch.where(has_val, loss < lowest, taken < _PENALTIES_WITHOUT_VAL)
        if not going.any():
            break
        best, lowest = torch.where(going, heads, best), loss
    return best


def _path(train: _Batch) -> Iterator[Tensor]:
    """The heads after each penalty's few steps, which start from the last penalty's heads.

    The steps are conjugate gradients (Polak and Ribière), scaled by the Hessian's diagonal.
    """
    size = train.weight.sum(dim=2, keepdim=True)
    # Half an example of each class keeps the bias of a class with no examples finite.
    share = (train.mass.sum(dim=2, keepdim=True) + 0.5) / (size + 1)
    bias = share.logit() if train.multilabel else share.log()
    heads = torch.nn.functional.pad(bias, (train.features.shape[1] - 1, 0))
    logits = bias.expand_as(train.mass).clone()
    probabilities = _probabilities(logits, train.multilabel)
    spread = (train.weight.to(train.features.dtype) @ train.features.square()) / size
    for penalty, n_steps in _PATH:
        decay = torch.full_like(heads[0, 0], penalty)
        decay[-1] = 0
        doubt = probabilities.addcmul(probabilities, probabilities, value=-1) @ train.weight.mT
        hessian = spread * (doubt + 0.5) + penalty
        direction = last_gradient = torch.zeros_like(heads)
        last_size = torch.ones_like(size)
        for _ in range(n_steps):
            gradient = train.gradient(probabilities) + decay * heads
            scaled = gradient / hessian
            momentum = (_dot(scaled, gradient - last_gradient) / last_size).clamp(min=0)
            direction = momentum * direction - scaled
            last_gradient, last_size = gradient, _dot(scaled, gradient) + 1e-20
            shift = train.logits(direction)
            curvature = train.curvature(probabilities, shift) + _dot(decay * direction, direction)
            step = -_dot(gradient, direction) / (curvature + 1e-20)
            # Newton's step trusts a parabola, which holds only while the logits move little.
            furthest = shift.amax(dim=1, keepdim=True).maximum(-shift.amin(dim=1, keepdim=True))
            reach = _REACH / ((furthest * (train.weight > 0)).amax(dim=2, keepdim=True) + 1e-20)
            step = step.clamp(-reach, reach)
            heads = heads + step * direction
            probabilities = _probabilities(logits.addcmul_(step, shift), train.multilabel)
        yield heads


def _probabilities(logits: Tensor, multilabel: bool) -> Tensor:
    return logits.sigmoid() if multilabel else logits.softmax(dim=1)


def _predict(
    inputs: Any, heads: Sequence[Tensor], wanted: Sequence[Rows], multilabel: bool
) -> list[Floats]:
    """Each head's probabilities for its rows, reading every row once."""
    read, weights = inputs.__getitem__, [head[:, :-1].T for head in heads]
    if isinstance(inputs, Expanded):  # the weights are far fewer to rotate than the rows
        rotation = torch.from_numpy(inputs.basis.rotation).to(heads[0].device)
        read, weights = inputs.similarities, [rotation @ each for each in weights]
    rows, orders = distinct(*wanted), [np.argsort(each, kind="stable") for each in wanted]
    places = [rows.searchsorted(each[order]) for each, order in zip(wanted, orders, strict=True)]
    predicted: list[Floats] = [np.empty((len(each), len(heads[0])), np.float32) for each in wanted]
    for part in slices(len(rows), _ROWS_AT_ONCE):
        features = torch.from_numpy(read(rows[part])).to(heads[0].device)
        for n, place in enumerate(places):
            here = slice(*place.searchsorted([part.start, part.stop]))
            logits = features[place[here] - part.start] @ weights[n] + heads[n][:, -1]
            predicted[n][orders[n][here]] = _probabilities(logits, multilabel).cpu().numpy()
    return predicted


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=(1, 2), keepdim=True)
