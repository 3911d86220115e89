"""Any scikit-learn classifier as a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelstore.models.base import FitSpec, Fitted, Setup
from labelstore.records import Floats


@dataclass(frozen=True)
class Estimator:
    """No weights are stored for it, since it could only be saved as a pickle."""

    classifier: Any
    """It needs `predict_proba`. Each fit works on a clone."""
    cheap = False

    def fit(
        self, inputs: Floats, specs: Sequence[FitSpec[Floats]], setup: Setup
    ) -> list[Fitted[Floats]]:
        return [Fitted(self._predictions(inputs, spec, setup)) for spec in specs]

    def _predictions(self, inputs: Floats, spec: FitSpec[Floats], setup: Setup) -> Floats:
        train = spec.train
        features, wanted = inputs[train.rows], inputs[spec.predict]
        questions = [train.targets]
        if setup.multilabel:
            questions = [np.column_stack([1 - share, share]) for share in train.targets.T]
        answers = [
            self._answer(features, targets, train.weight, wanted, setup.seed)
            for targets in questions
        ]
        return np.column_stack([each[:, 1] for each in answers]) if setup.multilabel else answers[0]

    def _answer(
        self, features: Floats, targets: Floats, weight: Floats, wanted: Floats, seed: int
    ) -> Floats:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        estimator = clone(self.classifier)
        unseeded = (name for name, value in estimator.get_params().items() if value is None)
        estimator.set_params(**{name: seed for name in unseeded if name.endswith("random_state")})
        # A soft target becomes one row for each class, weighted by its share, or else one draw.
        if has_fit_parameter(estimator, "sample_weight"):
            row, label = np.nonzero(targets)
            weights = {"sample_weight": targets[row, label] * weight[row]}
        else:
            draw = np.random.default_rng(seed).random((len(targets), 1))
            row, label = np.arange(len(targets)), (targets.cumsum(axis=1) > draw).argmax(axis=1)
            weights = {}
        probabilities = np.zeros((len(wanted), targets.shape[1]), np.float32)
        classes = np.unique(label)
        if len(classes) == 1:
            probabilities[:, classes] = 1
        else:
            estimator.fit(features[row], label, **weights)
            probabilities[:, classes] = estimator.predict_proba(wanted)
        return probabilities
