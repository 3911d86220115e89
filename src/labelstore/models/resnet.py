"""The residual network of the papyri paper, and a size for a CPU."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from labelstore.models.base import FitSpec, Fitted, Setup
from labelstore.models.devices import torch_device
from labelstore.models.network import Network
from labelstore.models.training import size_on
from labelstore.records import Floats

if TYPE_CHECKING:
    from labelstore.settings.models import TrainSettings

WIDTH = 64


@dataclass(frozen=True)
class ResNetPreset:
    side: int
    """Of the square images, in pixels."""
    first_stride: int
    pool: int
    blocks: int
    dropout: float
    batch_size: int

    def build(self, n_classes: int) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(3, WIDTH // 2, 3, self.first_stride, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(WIDTH // 2, WIDTH, 3, padding=1),
            nn.MaxPool2d(self.pool),
            nn.ReLU(inplace=True),  # the same after the pooling as before it, on fewer pixels
            *(_Block() for _ in range(self.blocks)),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.ReLU(inplace=True),
            nn.Dropout(self.dropout),
            nn.Linear(4 * WIDTH, n_classes),
        )


PRESETS = {
    "paper": ResNetPreset(side=70, first_stride=1, pool=3, blocks=16, dropout=0.5, batch_size=256),
    "small": ResNetPreset(side=32, first_stride=2, pool=2, blocks=3, dropout=0.2, batch_size=64),
    "tiny": ResNetPreset(side=16, first_stride=2, pool=2, blocks=1, dropout=0.1, batch_size=64),
}


@dataclass(frozen=True)
class ResNet:
    """Learns from uint8 pixels as [row, 3, side, side]."""

    size: str = "auto"
    """A name in PRESETS; `auto` is `paper` on a GPU and `small` elsewhere."""
    epochs: int | None = None
    cheap = False

    @property
    def side(self) -> int:
        """The size to load images at. `auto` is resolved only on the machine that does the work."""
        return PRESETS["paper" if self.size == "auto" else self.size].side

    def fit(
        self, inputs: NDArray[np.uint8], specs: Sequence[FitSpec[Floats]], setup: Setup
    ) -> list[Fitted[Floats]]:
        preset = PRESETS[size_on(torch_device(setup.device), self.size)]
        if inputs.shape[2] > preset.side:
            chunks = np.array_split(inputs, len(inputs) // 1024 + 1)
            inputs = np.concatenate([_shrink(chunk, preset.side) for chunk in chunks])
        network = Network(preset.build, self.epochs, preset.batch_size, replayable=True)
        return network.fit(inputs, specs, setup)


def from_settings(settings: TrainSettings) -> ResNet:
    return ResNet(settings.model_size, settings.epochs)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        last = nn.BatchNorm2d(WIDTH)
        nn.init.zeros_(last.weight)  # so that a deep network starts as a shallow one
        self.layers = nn.Sequential(
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1, bias=False),
            nn.BatchNorm2d(WIDTH),
            nn.ReLU(inplace=True),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1, bias=False),
            last,
        )

    def forward(self, maps: Tensor) -> Tensor:
        return F.relu(maps + self.layers(maps), inplace=True)


def _shrink(pixels: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    return F.interpolate(torch.tensor(pixels), side, mode="bicubic", antialias=True).numpy()
