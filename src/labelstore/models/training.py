"""The mini-batch loop that trains the ResNet and the recogniser."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from labelstore.models.base import FitSpec, Setup, Weights
from labelstore.models.muon import Muon
from labelstore.models.tensor_files import load_or_drop, save
from labelstore.progress import bar, log

WARM_UP = 0.02
"""The share of the steps over which the learning rate rises."""
COOL_DOWN = 0.6
"""The share of the steps over which it falls to zero."""
AVERAGED = 0.02
"""The share of the steps so far that the average of the weights remembers."""


@dataclass(frozen=True)
class Schedule:
    epochs: int
    steps_per_epoch: int
    learning_rate: float
    weight_decay: float
    patience: int
    """Stop after this many epochs without a better validation error."""

    def rate(self, step: int) -> float:
        done = (step + 0.5) / (self.epochs * self.steps_per_epoch)
        return self.learning_rate * min(done / WARM_UP, 1.0, (1 - done) / COOL_DOWN)


def train(
    network: nn.Module,
    losses: Callable[[np.random.Generator], Iterable[Tensor]],
    error: Callable[[nn.Module], float] | None,
    schedule: Schedule,
    *,
    seed: int,
    checkpoint: Path | None,
) -> list[float]:
    """Train `network` in place, and return the validation error of each epoch.

    `losses` yields one loss per batch of an epoch, and `error` scores a network on held-out data.
    The network ends with a moving average of its weights, as of the best epoch (the last, without
    `error`). The loop never waits for the device within an epoch.

    A run that finds `checkpoint` goes on from it. Each epoch is seeded by its number, so on a CPU
    the result equals that of a run that was never interrupted.
    """
    device = next(network.parameters()).device
    # `to` lays a copied LSTM's weights out as cuDNN wants them.
    average, best = (copy.deepcopy(network).to(device).eval() for _ in range(2))
    optimiser = Muon(network, schedule.weight_decay, precision(device))
    current, averaged = _floats(network), _floats(average)
    state = optimiser.state | {
        f"{role}.{name}": tensor
        for role, module in (("network", network), ("average", average), ("best", best))
        for name, tensor in module.state_dict().items()
    }
    errors = _resume(checkpoint, state) if checkpoint else []

    network.train()
    steps = schedule.steps_per_epoch
    with bar("Training", (schedule.epochs - len(errors)) * steps) as advance:
        while len(errors) < schedule.epochs and _since_best(errors) < schedule.patience:
            rng = np.random.default_rng([seed, len(errors)])
            with seeded(int(rng.integers(2**63))):
                for step, loss in enumerate(losses(rng), len(errors) * steps):
                    loss.backward()
                    optimiser.step(step, schedule.rate(step))
                    torch._foreach_lerp_(averaged, current, 1 / (1 + AVERAGED * step))
                    advance(1)
            with torch.no_grad():
                errors.append(error(average) if error else math.nan)
            log.debug("Epoch %d of %d: error %.4f", len(errors), schedule.epochs, errors[-1])
            if not _since_best(errors):
                best.load_state_dict(average.state_dict())
            if checkpoint:
                arrays = {name: tensor.cpu().numpy() for name, tensor in state.items()}
                save(checkpoint, arrays | {"errors": np.array(errors)})
    network.load_state_dict(best.state_dict())
    network.eval()
    return errors


def size_on(device: torch.device, size: str) -> str:
    """The preset that `size` stands for: `auto` is the paper's on a GPU, and small elsewhere."""
    if size != "auto":
        return size
    return "paper" if device.type == "cuda" else "small"


def checkpoint_of(spec: FitSpec[Any], setup: Setup) -> Path | None:
    return setup.checkpoints and setup.checkpoints / f"{spec.name}.safetensors"


def weights_of(network: nn.Module) -> Weights:
    return {
        name: tensor.cpu().contiguous().numpy() for name, tensor in network.state_dict().items()
    }


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state as it was."""
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    enabled = precision(device) == torch.bfloat16
    # A CUDA graph cannot hold cached casts, and a pass uses each weight once anyway.
    return torch.autocast(device.type, torch.bfloat16, enabled, cache_enabled=False)


def send(values: NDArray[Any], device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that is queued there."""
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _floats(module: nn.Module) -> list[Tensor]:
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]


def _since_best(errors: list[float]) -> int:
    """Epochs since the lowest error; the latest wins a tie."""
    return int(np.argmin(np.nan_to_num(errors[::-1], nan=np.inf))) if errors else 0


def _resume(checkpoint: Path, state: dict[str, Tensor]) -> list[float]:
    saved = load_or_drop(checkpoint, [*state, "errors"])
    if saved is None:
        return []
    for name, tensor in state.items():
        tensor.copy_(torch.from_numpy(saved[name]))
    errors: list[float] = saved["errors"].tolist()
    log.info("Resuming training after epoch %d.", len(errors))
    return errors
