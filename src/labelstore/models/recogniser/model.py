"""The recogniser as a model: learn from transcribed lines, then read lines and score texts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from labelstore.arrays import to_strings
from labelstore.errors import InputError
from labelstore.models import images, training
from labelstore.models.base import Examples, FitSpec, Fitted, Rows, Setup
from labelstore.models.devices import torch_device
from labelstore.models.recogniser import ctc
from labelstore.models.recogniser.decoding import Language, search
from labelstore.models.recogniser.fitting import Transcribed, fit_network, outputs
from labelstore.models.recogniser.lines import Line, Scale, as_line, runs_right_to_left
from labelstore.models.recogniser.network import CRNN, PRESETS, CRNNPreset
from labelstore.records import Floats

FLOOR = -20.0
"""No frame rules out a symbol by more than this log probability, so one typo has a bounded cost."""


class NoLinesError(InputError):
    """The images are not of single lines."""


@dataclass(frozen=True)
class LineInputs:
    images: pa.Array
    """Per row: the bytes of an image file that can be decoded."""
    candidates: pa.Array | None = None
    """Per row: a list of texts to score on that line, such as its votes."""


@dataclass(frozen=True)
class Recogniser:
    """Reads lines. Each result's `details` hold, per predicted row:

    - `loss`: -log P of the reading under CTC, and `confidence`: that P;
    - `entropy`: the mean over the frames that emit a character, in nats;
    - `frames`: the most characters that the line can hold, and `aspect`: its width over its height.

    Besides, `candidate_loss` is -log P of each candidate of the predicted rows in turn (infinite
    if it cannot fit), and `skipped` lists the positions in `train` too narrow for their text.
    """

    size: str = "auto"
    """A name in PRESETS; `auto` is `paper` on a GPU and `small` elsewhere."""
    epochs: int | None = None
    cheap = False

    def fit(
        self, inputs: LineInputs, specs: Sequence[FitSpec[pa.Array]], setup: Setup
    ) -> list[Fitted[pa.Array]]:
        device = torch_device(setup.device)
        preset = PRESETS[training.size_on(device, self.size)]
        return [self._fit(inputs, spec, setup, preset, device) for spec in specs]

    def _fit(
        self,
        inputs: LineInputs,
        spec: FitSpec[pa.Array],
        setup: Setup,
        preset: CRNNPreset,
        device: torch.device,
    ) -> Fitted[pa.Array]:
        rows = np.unique(np.concatenate([spec.train.rows, spec.val.rows, spec.predict]))
        typed = spec.train.targets.to_pylist()
        mirror = runs_right_to_left(typed)  # CTC can only read from left to right
        lines = {row: _load(inputs.images[row].as_py(), preset, mirror) for row in rows.tolist()}
        alphabet = ctc.Alphabet(typed, mirror)
        texts = [alphabet.encode(text) for text in typed]
        train_lines = [lines[row] for row in spec.train.rows]
        needed = np.array([ctc.frames_needed(text) for text in texts])
        scale = Scale.suiting(train_lines, typed, preset.height, preset.stride)
        fits = needed <= scale.frames(train_lines)
        if not fits.any():
            raise NoLinesError(
                "No training line is wide enough for its transcription. The recogniser reads "
                "images of single lines: attach those in place of pages or blocks of text."
            )

        with training.seeded(setup.seed):
            network = CRNN(preset, len(alphabet)).to(device)
        fit_network(
            network,
            _by_line(spec.train, np.flatnonzero(fits), lines, alphabet),
            _by_line(spec.val, np.arange(len(spec.val)), lines, alphabet),
            scale,
            preset,
            epochs=self.epochs,
            seed=setup.seed,
            checkpoint=training.checkpoint_of(spec, setup),
        )

        language = Language(_heaviest(spec.train, texts), len(alphabet))
        asked = [lines[row] for row in spec.predict]
        candidates: list[list[str]] = [[] for _ in asked]
        if inputs.candidates is not None:
            candidates = [inputs.candidates[row].as_py() or [] for row in spec.predict.tolist()]
        readings, details = _read(network, asked, candidates, scale, alphabet, language)
        details["skipped"] = np.flatnonzero(~fits)  # type: ignore[assignment]
        weights = training.weights_of(network) | {
            "alphabet": np.array([ord(c) for c in "".join(alphabet.characters)], np.int32),
            "stretch": np.array([scale.stretch]),
            "mirrored": np.array([mirror]),
        }
        return Fitted(to_strings(readings), weights, details)


def _read(
    network: CRNN,
    lines: list[Line],
    candidates: list[list[str]],
    scale: Scale,
    alphabet: ctc.Alphabet,
    language: Language,
) -> tuple[list[str], dict[str, Floats]]:
    readings, entropy = [""] * len(lines), np.empty(len(lines))
    losses: list[Floats] = [np.empty(0)] * len(lines)
    for i, output in outputs(network, lines, scale):
        readings[i] = " ".join(alphabet.decode(search(output.exp().numpy(), language)).split())
        losses[i] = _losses(output, [*map(alphabet.encode, [readings[i], *candidates[i]])])
        entropy[i] = _entropy(output)
    loss = np.array([each[0] for each in losses])
    return readings, {
        "loss": loss,
        "confidence": np.exp(-loss),
        "entropy": entropy,
        "frames": scale.frames(lines),
        "aspect": np.array([line.shape[1] / line.shape[0] for line in lines]),
        "candidate_loss": np.concatenate([np.empty(0), *(each[1:] for each in losses)]),
    }


def _load(data: bytes, preset: CRNNPreset, mirror: bool) -> Line:
    height = max(preset.height, 64)  # distorting a line that is already small would blur it
    line = as_line(images.decode(data, "L", (height, height)), height)
    return line[:, ::-1] if mirror else line


def _by_line(
    examples: Examples[pa.Array], positions: Rows, lines: dict[int, Line], alphabet: ctc.Alphabet
) -> list[Transcribed]:
    """These examples, with each line's distinct texts together: they share one forward pass."""
    texts = examples.targets.to_pylist()
    weights: dict[int, dict[str, float]] = {}
    for i in positions:
        of_line = weights.setdefault(examples.rows[i], {})
        of_line[texts[i]] = of_line.get(texts[i], 0) + examples.weight[i]
    return [
        Transcribed(lines[row], [*map(alphabet.encode, each)], np.array([*each.values()], "f4"))
        for row, each in weights.items()
    ]


def _heaviest(examples: Examples[pa.Array], texts: list[ctc.Symbols]) -> list[ctc.Symbols]:
    """One text for each line: an n-gram that met a line five times would be too sure of it."""
    order = np.argsort(-examples.weight, kind="stable")
    return [texts[i] for i in order[np.unique(examples.rows[order], return_index=True)[1]]]


def _losses(output: Tensor, texts: list[ctc.Symbols]) -> Floats:
    floored = output.clamp_min(FLOOR)[:, None]
    # One at a time: an item may have thousands of votes, each of which takes frames x length.
    first = np.zeros(1, np.intp)
    return np.array([max(ctc.losses(floored, first, [text]).item(), 0) for text in texts])


def _entropy(output: Tensor) -> float:
    emitting = output.argmax(1) != ctc.BLANK
    frames = output[emitting] if emitting.any() else output
    return float(torch.special.entr(frames.exp()).sum(1).mean())
