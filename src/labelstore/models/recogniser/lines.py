"""Line images: decoded once, then batched by width and distorted on the device."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from labelstore.models.training import send
from labelstore.records import Floats

Line = NDArray[np.uint8]
"""[height, width], where paper is 0 and full ink 255."""

MAX_ASPECT = 100
"""Wider lines are squeezed to this many times their height, which bounds a batch's memory."""
FRAMES_PER_CHARACTER = 2.0
MAX_STRETCH = 3.0


@dataclass(frozen=True)
class Scale:
    """The size at which a network sees lines."""

    height: int
    stride: int
    """Pixels per output frame."""
    stretch: float = 1.0

    @classmethod
    def suiting(
        cls, lines: Sequence[Line], texts: Sequence[str], height: int, stride: int
    ) -> Scale:
        """Widens narrow handwriting, or loosely cut lines, until a typical character has room."""
        needed = FRAMES_PER_CHARACTER * stride * np.array([len(text) for text in texts])
        stretch = np.median(needed / cls(height, stride).widths(lines)) if lines else 1.0
        return cls(height, stride, float(np.clip(stretch, 1, MAX_STRETCH)))

    def widths(self, lines: Sequence[Line]) -> Floats:
        return np.array([self.height * self.stretch * line.shape[1] / len(line) for line in lines])

    def frames(self, lines: Sequence[Line]) -> Floats:
        return np.ceil(self.widths(lines) / self.stride)

    def canvas(self, width: float) -> int:
        """Rounded up to one of few widths, since kernels are tuned anew for each shape."""
        return 8 * self.stride * math.ceil(width / (8 * self.stride))


def as_line(image: Image.Image, height: int) -> Line:
    """A grey image at this height, whatever the shade of its paper and the strength of its ink."""
    width = min(max(round(image.width * height / image.height), 1), MAX_ASPECT * height)
    image = image.resize((width, height), Image.Resampling.LANCZOS)
    shares = np.cumsum(image.histogram()) / (width * height)
    dark, paper, light = np.searchsorted(shares, [0.005, 0.5, 0.995])
    ink = dark if paper - dark >= light - paper else light
    contrast = np.copysign(max(abs(ink - paper), 32), ink - paper)  # a blank line stays blank
    shades = ((np.arange(256) - paper) / contrast).clip(0, 1) * 255
    return np.asarray(image.point(shades.astype(np.uint8).tolist()))


def runs_right_to_left(texts: Sequence[str]) -> bool:
    """Whether most letters are of a script such as Arabic or Hebrew."""
    directions: Counter[str] = Counter()
    for character, count in Counter("".join(texts)).items():
        directions[unicodedata.bidirectional(character)] += count
    return directions["R"] + directions["AL"] > directions["L"]


def similar_widths(
    widths: Floats, size: int, rng: np.random.Generator
) -> Iterator[NDArray[np.intp]]:
    """Shuffled batches of lines of about the same width, so that little of a batch is padding."""
    order = np.argsort(widths * rng.uniform(0.93, 1.07, len(widths)))
    batches = np.array_split(order, -(-len(order) // size))
    return (batches[i] for i in rng.permutation(len(batches)))


def draw(
    lines: Sequence[Line],
    widths: Floats,
    shape: tuple[int, int],
    device: torch.device,
    distort: bool = False,
) -> Tensor:
    """[line, 1, *shape]: each line scaled to its width in `widths`, at the left of a canvas."""
    n, (height, canvas) = len(lines), shape
    own_widths = np.array([line.shape[1] for line in lines])
    padded = np.zeros((n, 1, lines[0].shape[0], own_widths.max()), np.uint8)
    for row, line in zip(padded, lines, strict=True):
        row[0, :, : line.shape[1]] = line
    source = send(padded, device) / 255

    # x and y say where each pixel comes from: x in pixels of the canvas, y from -1 to 1.
    x = torch.arange(canvas, device=device).add(0.5).expand(n, height, canvas)
    y = torch.arange(height, device=device).add(0.5).mul(2 / height).sub(1)[:, None].expand_as(x)
    if distort:
        x, y = _bend(x, y)
    scale = send((own_widths / widths / own_widths.max()).astype(np.float32), device)
    grid = torch.stack([x * (2 * scale[:, None, None]) - 1, y], dim=3)
    drawn = F.grid_sample(source, grid, align_corners=False)
    return _vary_ink(drawn) if distort else drawn


def _bend(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Another slant, size and baseline, and letters that wobble."""
    n, height, width = x.shape
    slant, size, lift = torch.rand(3, n, 1, 1, device=x.device) * 2 - 1

    def smooth_noise(rows: int, spacing: float) -> Tensor:
        knots = torch.randn(n, 1, rows, int(width / height / spacing) + 2, device=x.device)
        return F.interpolate(knots, (height, width), mode="bilinear", align_corners=True)[:, 0]

    x = x + height * (0.2 * slant * y + 0.03 * smooth_noise(3, 0.4))
    y = y * (1 + 0.15 * size) + 0.08 * lift + 0.04 * smooth_noise(3, 0.6)
    return x, y


def _vary_ink(lines: Tensor) -> Tensor:
    """Thicker or thinner strokes, fainter ink, and a few narrow gaps to be read from context."""
    n, _, height, width = lines.shape
    thickness, strength = torch.rand(2, n, 1, 1, 1, device=lines.device)
    lines = lines.clamp_min(1e-9).pow(2 ** (1.6 * thickness - 0.8)) * (0.7 + 0.45 * strength)
    kept = torch.rand(n, 1, 1, max(6 * width // height, 1), device=lines.device) > 0.03
    return lines * F.interpolate(kept.float(), (1, width))
