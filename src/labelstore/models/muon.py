"""Muon (Jordan et al., 2024): momentum, orthogonalised for each weight matrix.

It needs far fewer epochs than AdamW, which is what makes training from scratch bearable on a CPU.
torch's own Muon refuses convolutions, and needs a second optimiser for biases and norms.
"""

import math

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
SQUARE_DECAY = 0.99
MAX_GRADIENT_NORM = 5.0


class Muon:
    """Hidden matrices take Muon's step, scaled to the size of Adam's; the rest take AdamW's.

    A matrix is hidden unless it is the network's last, or has `output` in its name. `state` holds
    all that must be saved to resume, and is only ever changed in place.
    """

    def __init__(self, network: nn.Module, weight_decay: float, precision: torch.dtype) -> None:
        self.weight_decay, self.precision = weight_decay, precision
        self.weights = {n: p for n, p in network.named_parameters() if p.requires_grad}
        matrices = [name for name, weight in self.weights.items() if weight.ndim > 1]
        self.hidden = {name for name in matrices[:-1] if "output" not in name}
        self.state = {
            f"{moment}.{name}": torch.zeros_like(weight)
            for name, weight in self.weights.items()
            for moment in (["mean"] if name in self.hidden else ["mean", "square"])
        }

    @torch.no_grad()
    def step(self, step: int, rate: float) -> None:
        """Apply the gradients and clear them. Steps are counted from 0."""
        nn.utils.clip_grad_norm_(self.weights.values(), MAX_GRADIENT_NORM)
        # Matrices of one shape are orthogonalised together: a GPU would spend its time on launches.
        alike: dict[torch.Size, list[str]] = {}
        plain: list[str] = []
        for name, weight in self.weights.items():
            if weight.grad is not None:
                (alike.setdefault(weight.shape, []) if name in self.hidden else plain).append(name)
        for names in alike.values():
            weights, gradients, means = self._begin(names, rate)
            torch._foreach_lerp_(gradients, means, MOMENTUM)  # Nesterov's look ahead
            updates = _orthogonal(torch.stack(gradients).flatten(2), self.precision)
            size = 0.2 * math.sqrt(max(updates.shape[1:]))
            torch._foreach_copy_(gradients, updates.reshape(-1, *weights[0].shape).unbind())
            torch._foreach_add_(weights, gradients, alpha=-rate * size)
        if plain:
            weights, gradients, means = self._begin(plain, rate)
            squares = [self.state[f"square.{name}"] for name in plain]
            torch._foreach_lerp_(squares, torch._foreach_pow(gradients, 2), 1 - SQUARE_DECAY)
            spreads = torch._foreach_sqrt(squares)
            torch._foreach_add_(spreads, 1e-8)
            unbias = math.sqrt(1 - SQUARE_DECAY ** (step + 1)) / (1 - MOMENTUM ** (step + 1))
            torch._foreach_addcdiv_(weights, means, spreads, -rate * unbias)

    def _begin(
        self, names: list[str], rate: float
    ) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        """Take these weights' gradients, decay the matrices, and update the mean gradients."""
        weights: list[Tensor] = [self.weights[name] for name in names]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        means = [self.state[f"mean.{name}"] for name in names]
        for weight in weights:
            weight.grad = None
        if matrices := [weight for weight in weights if weight.ndim > 1]:
            torch._foreach_mul_(matrices, 1 - rate * self.weight_decay)
        torch._foreach_lerp_(means, gradients, 1 - MOMENTUM)
        return weights, gradients, means


def _orthogonal(matrices: Tensor, precision: torch.dtype) -> Tensor:
    """[matrix, row, column], with all singular values brought near 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT, precision).mT
    x: Tensor = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    x = x.to(precision)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
