"""A CRNN in the manner of PyLaia (Puigcerver, 2017), in three sizes."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from labelstore.models.training import mixed_precision


@dataclass(frozen=True)
class CRNNPreset:
    """The size of a network and of its training."""

    height: int
    """Of the lines as the network sees them, in pixels."""
    first_stride: int
    channels: tuple[int, ...]
    pools: tuple[tuple[int, int], ...]
    """Per convolution: the height and width of the max pooling after it."""
    lstm_layers: int
    lstm_size: int
    dropout: float
    batch_size: int
    learning_rate: float
    steps: int
    """Training takes about this many batches however large the task, or else `max_epochs`."""
    max_epochs: int

    @property
    def stride(self) -> int:
        """Pixels per output frame."""
        return self.first_stride * math.prod(width for _, width in self.pools)


PRESETS = {
    "paper": CRNNPreset(
        height=128,
        first_stride=1,
        channels=(12, 24, 48, 48),
        pools=((2, 2), (2, 2), (1, 1), (2, 2)),
        lstm_layers=3,
        lstm_size=256,
        dropout=0.5,
        batch_size=8,
        learning_rate=1e-3,
        steps=150_000,
        max_epochs=200,
    ),
    "small": CRNNPreset(
        height=48,
        first_stride=2,
        channels=(16, 32, 64, 96),
        pools=((1, 1), (2, 3), (2, 1), (2, 1)),
        lstm_layers=2,
        lstm_size=128,
        dropout=0.2,
        batch_size=16,
        learning_rate=4e-3,
        steps=7_400,
        max_epochs=100,
    ),
    "tiny": CRNNPreset(
        height=32,
        first_stride=2,
        channels=(16, 32, 48),
        pools=((2, 2), (2, 1), (2, 1)),
        lstm_layers=1,
        lstm_size=64,
        dropout=0.1,
        batch_size=8,
        learning_rate=4e-3,
        steps=2_000,
        max_epochs=40,
    ),
}


class CRNN(nn.Module):
    def __init__(self, preset: CRNNPreset, n_symbols: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        depth, stride = 1, preset.first_stride
        for channels, pool in zip(preset.channels, preset.pools, strict=True):
            layers.append(nn.Conv2d(depth, channels, 2 * stride + 1, stride, stride, bias=False))
            if pool != (1, 1):
                layers.append(nn.MaxPool2d(pool))  # first, so that the rest handles fewer pixels
            layers += [nn.BatchNorm2d(channels), nn.LeakyReLU(inplace=True)]
            depth, stride = channels, 1
        rows = preset.height // preset.first_stride // math.prod(h for h, _ in preset.pools)
        self.convolutions = nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.dropout = preset.dropout
        self.lstm = nn.LSTM(
            depth * rows,
            preset.lstm_size,
            preset.lstm_layers,
            dropout=preset.dropout if preset.lstm_layers > 1 else 0,
            bidirectional=True,
        )
        self.output = nn.Linear(2 * preset.lstm_size, n_symbols)
        self.shortcut_output = nn.Linear(depth * rows, n_symbols)

    def forward(self, lines: Tensor) -> tuple[Tensor, Tensor]:
        """From [line, 1, height, width], two log probabilities, each [frame, line, symbol].

        The second skips the LSTM. Training it too gives the convolutions a signal from the first
        step on (Retsinas et al., 2022); it is not used for reading.
        """
        with mixed_precision(lines.device):
            maps = self.convolutions(lines.contiguous(memory_format=torch.channels_last))
            frames = self._drop(maps.permute(3, 0, 2, 1).flatten(2))
            # cuDNN may pick float16, in which small gradients vanish.
            with torch.autocast("cuda", enabled=False):
                states = self.lstm(frames.float())[0]
            scores = self.output(self._drop(states))
            shortcut = self.shortcut_output(frames)
        return scores.float().log_softmax(2), shortcut.float().log_softmax(2)

    def _drop(self, frames: Tensor) -> Tensor:
        """Dropout with one mask for all of a line's frames: on a CPU, drawing masks is slow."""
        return frames * F.dropout(torch.ones_like(frames[0]), self.dropout, self.training)
