"""Heads that learn from assisted labels, which are computed separately for each fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from labelstore.models.answers import as_classes
from labelstore.models.assisted import Calibration, VoteEvidence
from labelstore.models.base import FitSpec, Fitted, Setup
from labelstore.models.heads import Heads
from labelstore.models.training import precision
from labelstore.records import Floats

_ROUNDS = 5
_RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0)
_USUAL_SHARPNESS = 4.0  # of a regression on probabilities, to read its outputs as logits
_SHARPEST = 40.0
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class AssistedHeads:
    """Alternates between labels and a model, as Raykar et al. (2010) do, then fits `Heads`.

    Assisted labels from outside the fit would carry what other folds' models learnt from the
    very items that it scores. So only the fit's own rows are used, and their targets are ignored.
    """

    evidence: VoteEvidence
    """For every row of the inputs."""
    cheap = True

    def fit(
        self, inputs: Any, specs: Sequence[FitSpec[Floats]], setup: Setup
    ) -> list[Fitted[Floats]]:
        relabelled = [self._relabelled(inputs, each, setup.multilabel) for each in specs]
        return Heads().fit(inputs, relabelled, setup)

    def _relabelled(self, inputs: Any, spec: FitSpec[Floats], multilabel: bool) -> FitSpec[Floats]:
        train, val = spec.train, spec.val
        votes = self.evidence.of(train.rows)
        beliefs = votes.pinned(votes.posterior())
        ridge = _Ridge(inputs[train.rows], beliefs)
        for _ in range(_ROUNDS):
            last_targets, scores = beliefs, [ridge.left_out(beliefs)]
            calibration = Calibration.fit(scores, beliefs, _USUAL_SHARPNESS, _SHARPEST)
            beliefs = votes.pinned(votes.refitted(beliefs, calibration(scores)))
        val_votes = self.evidence.of(val.rows)
        of_val = calibration([ridge.predict(last_targets, inputs[val.rows])])
        val_beliefs = val_votes.pinned(val_votes.posterior(of_val))
        return replace(
            spec,
            train=replace(train, targets=as_classes(beliefs, multilabel)),
            val=replace(val, targets=as_classes(val_beliefs, multilabel)),
        )


class _Ridge:
    """Ridge regression, whose leave-one-out predictions have a closed form for any targets."""

    def __init__(self, features: Floats, targets: Floats) -> None:
        """Take the penalty that generalised cross-validation (Golub et al., 1979) finds best."""
        variance, axes = np.linalg.eigh(features.T @ features)
        variance, centred = np.maximum(variance, 0), _centred(targets).reshape(len(targets), -1)
        explained = np.square(axes.T @ (features.T @ centred)).sum(axis=1, dtype=np.float64)
        total = np.square(centred).sum(dtype=np.float64)

        def error(ridge: float) -> float:
            residual = total - explained @ ((variance + 2 * ridge) / (variance + ridge) ** 2)
            return float(residual / (len(features) - (variance / (variance + ridge)).sum()) ** 2)

        self._features = features
        self._root = axes / np.sqrt(variance + min(_RIDGES, key=error))
        """Times its transpose, the inverse of the penalised Gram matrix."""
        dtype = precision(torch.device("cpu"))  # a sum of many squares tolerates rounding
        root = torch.from_numpy(self._root).to(dtype)
        parts = torch.from_numpy(features).split(_ROWS_AT_ONCE)
        leverage = torch.cat([(part.to(dtype) @ root).float().square().sum(1) for part in parts])
        self._leverage = leverage.numpy()[:, None, None]

    def left_out(self, targets: Floats) -> Floats:
        """Each example's centred targets, as predicted from the others."""
        fitted = self.predict(targets, self._features)
        left_out: Floats = (fitted - self._leverage * _centred(targets)) / (1 - self._leverage)
        return left_out

    def predict(self, targets: Floats, features: Floats) -> Floats:
        products = self._features.T @ _centred(targets).reshape(len(targets), -1)
        predicted: Floats = features @ (self._root @ (self._root.T @ products))
        return predicted.reshape(len(features), *targets.shape[1:])


def _centred(targets: Floats) -> Floats:
    centred: Floats = targets - targets.mean(axis=0)
    return centred
