"""Features in which a linear head can draw curved boundaries."""

from dataclasses import dataclass

import numpy as np

from labelstore.models.base import Rows, Weights
from labelstore.records import Floats

_LANDMARKS = 1024
_MOST_LANDMARKS = 4096
_OUTLIER = 5.0  # standard deviations; one wild value must not put an item far from all others
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class KernelBasis:
    """Nyström features of a Gaussian kernel (Williams and Seeger, 2001).

    The columns are principal components, so they are nearly uncorrelated. No label goes into them.
    """

    mean: Floats
    scale: Floats
    landmarks: Floats
    rotation: Floats

    @classmethod
    def of(cls, features: Floats, rows: Rows, n_classes: int) -> "KernelBasis":
        """The basis for these rows, which come in an order that has nothing to do with content."""
        wanted = min(max(_LANDMARKS, 2 * features.shape[1], 2 * n_classes), _MOST_LANDMARKS)
        sample = features[rows[: 4 * _MOST_LANDMARKS]]
        mean, spread = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
        varies = spread > 1e-6 * np.abs(mean)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
        landmarks = _standardised(sample[:wanted], mean, scale)
        values, vectors = np.linalg.eigh(_kernel(landmarks, landmarks, scale))
        solid = values > 1e-6 * values[-1]  # the rest is rounding error
        return cls(mean, scale, landmarks, vectors[:, solid] / np.sqrt(values[solid]))

    def __call__(self, features: Floats) -> Floats:
        expanded = np.empty((len(features), self.rotation.shape[1]), np.float32)
        for start in range(0, len(features), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            points = _standardised(features[part], self.mean, self.scale)
            expanded[part] = _kernel(points, self.landmarks, self.scale) @ self.rotation
        return expanded

    def weights(self) -> Weights:
        return dict(vars(self))


class Expanded:
    """Features in a basis, indexed by rows. Only the rows named at the start are held in memory."""

    def __init__(self, features: Floats, basis: KernelBasis, held: Rows) -> None:
        self._features, self._basis = features, basis
        self._held = basis(features[held])
        self._place = np.full(len(features), -1)
        self._place[held] = np.arange(len(held))

    def __getitem__(self, rows: Rows) -> Floats:
        place = self._place[rows]
        expanded: Floats = self._held[place]
        expanded[place < 0] = self._basis(self._features[rows[place < 0]])
        return expanded


def _standardised(features: Floats, mean: Floats, scale: Floats) -> Floats:
    return np.clip((features - mean) * scale, -_OUTLIER, _OUTLIER).astype(np.float32)


def _kernel(points: Floats, landmarks: Floats, scale: Floats) -> Floats:
    """exp(-d² / m), where m is the mean squared distance between standardised points."""
    similarity = 2 * points @ landmarks.T
    similarity -= np.square(points).sum(axis=1, keepdims=True)
    similarity -= np.square(landmarks).sum(axis=1)
    similarity /= 2 * max(int(np.count_nonzero(scale)), 1)
    return np.exp(similarity, out=similarity)
