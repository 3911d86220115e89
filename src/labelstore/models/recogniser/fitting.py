"""Training on lines that have one or several weighted transcriptions each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from torch import Tensor, nn

from labelstore.models import training
from labelstore.models.recogniser import ctc
from labelstore.models.recogniser.lines import Line, Scale, draw, similar_widths
from labelstore.models.recogniser.network import CRNN, CRNNPreset
from labelstore.records import Floats

SHORTCUT_WEIGHT = 0.3
WEIGHT_DECAY = 0.1


@dataclass(frozen=True)
class Transcribed:
    line: Line
    texts: list[ctc.Symbols]
    weight: Floats
    """Per text."""


def fit_network(
    network: CRNN,
    train: Sequence[Transcribed],
    val: Sequence[Transcribed],
    scale: Scale,
    preset: CRNNPreset,
    *,
    epochs: int | None,
    seed: int,
    checkpoint: Path | None,
) -> None:
    """Train in place. Every text of `train` must fit its line at this scale."""
    device = next(network.parameters()).device
    widths = scale.widths([example.line for example in train])
    needed = np.array([max(map(ctc.frames_needed, example.texts)) for example in train])
    typical_batch = preset.batch_size * np.mean([e.weight.sum() for e in train]) * needed.mean()

    def losses(rng: np.random.Generator) -> Iterator[Tensor]:
        for batch in similar_widths(widths, preset.batch_size, rng):
            examples = [train[i] for i in batch]
            drawn, canvas = _vary_widths(widths[batch], needed[batch] * scale.stride, scale, rng)
            images = draw([e.line for e in examples], drawn, (scale.height, canvas), device, True)
            line = np.repeat(np.arange(len(batch)), [len(e.texts) for e in examples])
            texts = [text for e in examples for text in e.texts]
            weight = training.send(np.concatenate([e.weight for e in examples]), device)
            main, shortcut = (ctc.losses(output, line, texts) for output in network(images))
            yield (main + SHORTCUT_WEIGHT * shortcut) @ weight / max(typical_batch, 1e-9)

    def error(candidate: nn.Module) -> float:
        """CER of the best path. The loss breaks ties while the network still reads nothing."""
        edits = length = loss = 0.0
        for i, output in outputs(candidate, [example.line for example in val], scale):
            path = output.argmax(1).unique_consecutive()
            reading = path[path != ctc.BLANK].tolist()
            texts, weight = val[i].texts, val[i].weight
            edits += float(weight @ [Levenshtein.distance(reading, t.tolist()) for t in texts])
            length += float(weight @ [len(text) for text in texts])
            each = ctc.losses(output[:, None], np.zeros(len(texts), np.intp), texts)
            loss += weight @ each.nan_to_num(posinf=0).numpy()
        return (edits + 1e-4 * loss) / max(length, 1e-9)

    steps = -(-len(train) // preset.batch_size)
    epochs = epochs or min(preset.max_epochs, -(-preset.steps // steps))
    # A small task can read nothing for hundreds of steps, and still be learning.
    patience = max(epochs // 3, -(-500 // steps))
    schedule = training.Schedule(epochs, steps, preset.learning_rate, WEIGHT_DECAY, patience)
    training.train(
        network, losses, error if val else None, schedule, seed=seed, checkpoint=checkpoint
    )


def outputs(
    network: nn.Module, lines: Sequence[Line], scale: Scale
) -> Iterator[tuple[int, Tensor]]:
    """Each line's position and its log probabilities as [frame, symbol] on the CPU, in any order.

    A line's padding follows from its own width, so its reading does not depend on other lines.
    """
    device = next(network.parameters()).device
    widths = scale.widths(lines)
    canvases = np.array([scale.canvas(width) for width in widths])
    for canvas in np.unique(canvases).tolist():
        alike = np.flatnonzero(canvases == canvas)
        for batch in np.array_split(alike, -(-len(alike) // 16)):
            images = draw([lines[i] for i in batch], widths[batch], (scale.height, canvas), device)
            with torch.no_grad():
                output = network(images)[0].cpu()
            yield from zip(batch.tolist(), output.unbind(1), strict=True)


def _vary_widths(
    widths: Floats, least: NDArray[np.integer], scale: Scale, rng: np.random.Generator
) -> tuple[Floats, int]:
    """Wider or narrower lines that still hold their texts, and a canvas that they nearly fill."""
    widths = np.maximum(widths * rng.uniform(0.85, 1.15), 1.1 * least)
    canvas = scale.canvas(widths.max())
    fill = min(canvas / widths.max(), 1.1)
    return np.maximum(widths * fill * rng.uniform(0.9, 1, len(widths)), least), canvas
