"""Ensembles of models, fitted on their out-of-fold outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from labelstore.models.base import Examples, FitSpec, Fitted, Model, Setup
from labelstore.models.crossfit import Folds
from labelstore.models.devices import torch_device
from labelstore.models.heads import Heads
from labelstore.records import Floats, Mask

_NEIGHBOURS = 50
_MOST_TO_SEARCH = 25_000
_QUERIES_AT_ONCE = 1024
_MOST_TO_CHOOSE_ON = 5000
_MOST_CLASSES_TO_TRY_STACKS = 256


@dataclass(frozen=True)
class Neighbours:
    """The mean target of the 50 nearest examples, as in the papyri paper's equation 6."""

    cheap = True

    def fit(
        self, inputs: Floats, specs: Sequence[FitSpec[Floats]], setup: Setup
    ) -> list[Fitted[Floats]]:
        points = torch.from_numpy(inputs).to(torch_device(setup.device))
        return [Fitted(self._vote(points, spec)) for spec in specs]

    def _vote(self, points: torch.Tensor, spec: FitSpec[Floats]) -> Floats:
        train = _first(spec.train, _MOST_TO_SEARCH)
        examples = points[train.rows]
        targets = torch.tensor(train.targets, dtype=torch.float32, device=points.device)
        k = min(_NEIGHBOURS, len(examples))
        shares = [
            targets[torch.cdist(queries, examples).topk(k, largest=False).indices].mean(dim=1)
            for queries in points[spec.predict].split(_QUERIES_AT_ONCE)
        ]
        return torch.cat(shares).cpu().numpy()


def _scaled_logarithms(members: Sequence[Floats]) -> Floats:
    logarithms = np.log(np.hstack(members) + 1e-4)
    logarithms -= logarithms.mean(axis=0)
    scaled: Floats = logarithms / (np.sqrt(np.square(logarithms).mean(axis=0).sum()) + 1e-9)
    return scaled


_STACKS: dict[str, tuple[Model[Floats], Callable[[Sequence[Floats]], Floats]]] = {
    "logistic": (Heads(), _scaled_logarithms),
    "knn": (Neighbours(), np.hstack),
}


def combine(
    method: str,
    members: Sequence[Floats],
    folds: Folds,
    train: Examples[Floats],
    val: Examples[Floats],
    setup: Setup,
) -> tuple[str, Floats]:
    """The method used, and its probabilities as [row, class]. Stacks are cross-fitted too.

    `auto` takes the mean, unless a stack is right on clearly more of `val` and keeps every class.
    """
    mean: Floats = sum(members[1:], start=members[0]) / len(members)
    if method == "mean" or folds.count == 1:  # a stack would learn from in-sample outputs
        return "mean", mean
    specs = folds.specs("stack", train, val)

    def stacked(name: str, specs: Sequence[FitSpec[Floats]]) -> list[Floats]:
        model, inputs = _STACKS[name]
        return [fitted.predicted for fitted in model.fit(inputs(members), specs, setup)]

    if method != "auto":
        return method, folds.merged(stacked(method, specs))
    if len(val) < 2 or mean.shape[1] > _MOST_CLASSES_TO_TRY_STACKS:
        return "mean", mean
    val = _first(val, _MOST_TO_CHOOSE_ON)

    def hits(probabilities: Floats, examples: Examples[Floats]) -> Floats:
        return _chosen(probabilities, setup.multilabel) * examples.targets

    def lead(name: str) -> float:
        """The stack's gain over the mean on `val`, less its standard error."""
        [trial] = stacked(name, [replace(specs[0], val=val, predict=val.rows)])
        gain = _right(trial, val, setup.multilabel) - _right(mean[val.rows], val, setup.multilabel)
        return float(gain.mean() - gain.std(ddof=1) / np.sqrt(len(gain)))

    leads = {name: lead(name) for name in _STACKS}
    for name in sorted(leads, key=lambda name: -leads[name]):
        if leads[name] <= 0:
            break
        probabilities = folds.merged(stacked(name, specs))
        found = hits(probabilities[train.rows], train).sum(axis=0)
        if (2 * found >= hits(mean[train.rows], train).sum(axis=0)).all():
            return name, probabilities
    return "mean", mean


def _first(examples: Examples[Floats], most: int) -> Examples[Floats]:
    """The first examples. They are a fair sample, as rows are in the order of a hash."""
    return examples.select(np.arange(len(examples)) < most)


def _chosen(probabilities: Floats, multilabel: bool) -> Mask:
    """[row, class]: the classes that each row is given."""
    if multilabel:
        return probabilities > 0.5
    chosen: Mask = np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]
    return chosen


def _right(probabilities: Floats, examples: Examples[Floats], multilabel: bool) -> Floats:
    right: Floats = (_chosen(probabilities, multilabel) == (examples.targets > 0.5)).all(axis=1)
    return right.astype(float)
