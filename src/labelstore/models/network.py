"""Any torch module as a classifier, trained from scratch by the shared loop."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from labelstore.errors import InputError
from labelstore.models import training
from labelstore.models.base import Examples, FitSpec, Fitted, Rows, Setup
from labelstore.models.devices import torch_device
from labelstore.records import Floats

WEIGHT_DECAY = 0.05
RESIDENT_SHARE = 0.5
"""Inputs are kept on a GPU when they take at most this share of its free memory."""
UNMOVED_SHARE = 0.25
"""Moving an image blurs it. A network that met only blurred images would misread sharp ones."""


@dataclass(frozen=True)
class Network:
    """`build(n_classes)` makes a module that gives one logit per class.

    It is fed pixels from 0 to 1 as [row, channel, y, x], distorted while training, or features
    standardised on `train` as [row, feature].
    """

    build: Callable[[int], nn.Module]
    epochs: int | None = None
    """Left out: 30, and more on a task so small that those would be under 500 batches."""
    batch_size: int = 128
    learning_rate: float = 3e-3
    replayable: bool = False
    """Whether the module does the same work on every batch, so that a GPU may replay it."""
    cheap = False

    def fit(
        self, inputs: NDArray[Any], specs: Sequence[FitSpec[Floats]], setup: Setup
    ) -> list[Fitted[Floats]]:
        feed = Feed(inputs, torch_device(setup.device))
        # Batches have few shapes, so it pays to let cuDNN search for its fastest kernels.
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            return [self._fit(feed, spec, setup) for spec in specs]

    def _fit(self, feed: Feed, spec: FitSpec[Floats], setup: Setup) -> Fitted[Floats]:
        train, val, device = spec.train, spec.val, feed.device
        n_classes, typical_weight = train.targets.shape[1], train.weight.mean()
        with training.seeded(setup.seed):
            network = nn.Sequential(feed.scaler(train.rows), self.build(n_classes)).to(device)
            logits = self._logits(network.eval(), feed, train.rows[:2])  # also sizes lazy modules
        if logits.shape[1:] != (n_classes,):
            raise InputError(
                f"The model gives {tuple(logits.shape[1:])} outputs for an item, and the task has "
                f"{n_classes} classes. Make it return one logit for each class."
            )
        if feed.is_pixels:
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

        def loss(logits: Tensor, examples: Examples[Floats], batch: Rows | slice) -> Tensor:
            targets = training.send(examples.targets[batch].astype(np.float32), device)
            weight = examples.weight[batch] / typical_weight
            if setup.multilabel:
                each = F.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(1)
            else:
                each = F.cross_entropy(logits, targets, reduction="none")
            return (each * training.send(weight.astype(np.float32), device)).mean()

        def losses(rng: np.random.Generator) -> Iterator[Tensor]:
            for batch in np.resize(rng.permutation(len(train)), (steps, size)):
                inputs = feed[train.rows[batch]]
                inputs = distort(inputs) if feed.is_pixels else inputs
                with training.mixed_precision(device):
                    logits = forward(inputs)
                yield loss(logits.float(), train, batch)

        def error(candidate: nn.Module) -> float:
            return loss(self._logits(candidate, feed, val.rows), val, slice(None)).item()

        # A tiny task gets smaller batches, or its epochs would be too few steps to learn from.
        steps = max(math.ceil(len(train) / self.batch_size), min(len(train) // 16, 8))
        size = math.ceil(len(train) / steps)
        forward: nn.Module = network
        if self.replayable and device.type == "cuda":
            forward = _replayed(network, feed[train.rows[:size]])
        epochs = self.epochs or min(max(30, math.ceil(500 / steps)), 100)
        patience = max(epochs // 3, 5)
        training.train(
            network,
            losses,
            error if len(val) else None,
            training.Schedule(epochs, steps, self.learning_rate, WEIGHT_DECAY, patience),
            seed=setup.seed,
            checkpoint=training.checkpoint_of(spec, setup),
        )
        logits = self._logits(network, feed, spec.predict)
        probabilities = logits.sigmoid() if setup.multilabel else logits.softmax(1)
        return Fitted(probabilities.cpu().numpy(), training.weights_of(network))

    def _logits(self, network: nn.Module, feed: Feed, rows: Rows) -> Tensor:
        batches = np.array_split(rows, len(rows) // (2 * self.batch_size) + 1)
        with torch.no_grad(), training.mixed_precision(feed.device):
            return torch.cat([network(feed[batch]).float() for batch in batches])


def _replayed(network: nn.Module, batch: Tensor) -> nn.Module:
    """The network with its passes as CUDA graphs, as Python launches small kernels too slowly."""
    wrapper = nn.Sequential(network).train()  # torch replaces the `forward` of what it is given
    # Recording runs on a stream and a thread of its own, and torch warns of both.
    torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)
    quiet = warnings.catch_warnings(action="ignore")
    with quiet, torch.cuda.device(batch.device), training.mixed_precision(batch.device):
        torch.cuda.make_graphed_callables(wrapper, (batch,))
    return wrapper


class Feed:
    """Rows of the inputs on the device: resident there if they fit, else streamed from the host."""

    def __init__(self, inputs: NDArray[Any], device: torch.device) -> None:
        self.inputs, self.device, self.is_pixels = inputs, device, inputs.dtype == np.uint8
        free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
        fits = inputs.nbytes < RESIDENT_SHARE * free
        self.resident = torch.tensor(inputs, device=device) if fits else None

    def __getitem__(self, rows: Rows) -> Tensor:
        if self.resident is None:
            batch = training.send(self.inputs[rows], self.device)
        else:
            batch = self.resident[training.send(rows, self.device)]
        if self.is_pixels:
            return batch.contiguous(memory_format=torch.channels_last) / 255
        return batch.float()

    def scaler(self, rows: Rows) -> nn.Module:
        return nn.Identity() if self.is_pixels else _Standardise(self.inputs[np.unique(rows)])


class _Standardise(nn.Module):
    def __init__(self, features: Floats) -> None:
        super().__init__()
        spread = features.std(0)
        self.mean = nn.Buffer(torch.tensor(features.mean(0), dtype=torch.float32))
        self.spread = nn.Buffer(torch.tensor(np.where(spread > 0, spread, 1), dtype=torch.float32))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.spread


def distort(images: Tensor) -> Tensor:
    """Small shifts, turns, zooms and changes of light. Never a flip: b would become d."""
    n = len(images)
    turn, zoom, across, down, light, contrast = torch.rand(6, n, device=images.device) * 2 - 1
    size, angle = 1 + 0.12 * zoom, math.radians(8) * turn
    cos, sin = size * angle.cos(), size * angle.sin()
    # By hand, since affine_grid is slow on a CPU.
    y, x = (torch.linspace(1 / s - 1, 1 - 1 / s, s, device=images.device) for s in images.shape[2:])
    x, y = x[None, None, :], y[None, :, None]
    cos, sin, across, down = (value[:, None, None] for value in (cos, sin, across, down))
    grid = torch.stack([cos * x - sin * y + 0.15 * across, sin * x + cos * y + 0.15 * down], dim=3)
    moved = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    moved = torch.where(torch.rand(n, 1, 1, 1, device=images.device) < UNMOVED_SHARE, images, moved)
    light, contrast = light.view(n, 1, 1, 1), contrast.view(n, 1, 1, 1)
    lit: Tensor = (moved - 0.5) * (1 + 0.2 * contrast) + (0.5 + 0.1 * light)
    return lit.contiguous(memory_format=torch.channels_last)
