"""Features in which a linear head can draw curved boundaries."""

from dataclasses import dataclass

import numpy as np

from labelstore.kernels.grouping import slices
from labelstore.models.base import Rows, Weights
from labelstore.records import Floats

_LANDMARKS = 1024
_MOST_LANDMARKS = 4096
_OUTLIER = 5.0  # standard deviations; one outlier must not put an item far from all others
_ROWS_AT_ONCE = 4096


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

    def similarities(self, features: Floats) -> Floats:
        """To each landmark. Times `rotation`, they are the features in this basis."""
        return _kernel(_standardised(features, self.mean, self.scale), self.landmarks, self.scale)

    def weights(self) -> Weights:
        return dict(vars(self))


class Expanded:
    """Features in a basis. Only the rows that are `held` can be indexed, to learn from."""

    def __init__(self, features: Floats, basis: KernelBasis, held: Rows) -> None:
        self._features, self.basis = features, basis
        self._held = np.empty((len(held), basis.rotation.shape[1]), np.float32)
        for part in slices(len(held), _ROWS_AT_ONCE):
            self._held[part] = self.similarities(held[part]) @ basis.rotation
        self._place = np.full(len(features), len(held))
        self._place[held] = np.arange(len(held))

    def __getitem__(self, rows: Rows) -> Floats:
        expanded: Floats = self._held[self._place[rows]]
        return expanded

    def similarities(self, rows: Rows) -> Floats:
        return self.basis.similarities(self._features[rows])


def _standardised(features: Floats, mean: Floats, scale: Floats) -> Floats:
    return np.clip((features - mean) * scale, -_OUTLIER, _OUTLIER).astype(np.float32)


def _kernel(points: Floats, landmarks: Floats, scale: Floats) -> Floats:
    """exp(-d² / m), where m is the mean squared distance between standardised points."""
    similarity = 2 * points @ landmarks.T
    similarity -= np.square(points).sum(axis=1, keepdims=True)
    similarity -= np.square(landmarks).sum(axis=1)
    similarity /= 2 * max(int(np.count_nonzero(scale)), 1)
    return np.exp(similarity, out=similarity)
