"""Users' own models, named in the settings by import path."""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature
from pkgutil import resolve_name
from typing import Any

import numpy as np

from labelstore.errors import InputError
from labelstore.models.base import Fitted, Lesson, Model, Setup
from labelstore.records import Floats


def load(path: str, epochs: int | None = None) -> Model[Floats]:
    """The model at `package.module:name`.

    That is a scikit-learn classifier (a class, an instance, or a function of no arguments that
    returns one), or else a class or function that takes the number of classes and returns a torch
    module.
    """
    found = _resolved(path)
    if hasattr(found, "fit") or (callable(found) and not signature(found).parameters):
        if not hasattr(_estimator(path), "predict_proba"):
            raise InputError(
                f"The model {path} gives no probabilities: it has no predict_proba. "
                "Wrap it in scikit-learn's CalibratedClassifierCV."
            )
        return Estimator(path)
    if not callable(found):
        raise InputError(
            f"The model {path} is neither a scikit-learn classifier nor something that takes the "
            "number of classes and returns a torch module."
        )
    from labelstore.models.network import Network

    return Network(found, epochs)


@dataclass(frozen=True)
class Estimator:
    """A scikit-learn classifier. It leaves no weights, since it could only be saved as a pickle."""

    path: str
    cheap = False

    def fit(
        self, inputs: Floats, lessons: Sequence[Lesson[Floats]], setup: Setup
    ) -> list[Fitted[Floats]]:
        return [Fitted(self._predictions(inputs, lesson, setup)) for lesson in lessons]

    def _predictions(self, inputs: Floats, lesson: Lesson[Floats], setup: Setup) -> Floats:
        train = lesson.train
        features, wanted = inputs[train.rows], inputs[lesson.predict]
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
        from sklearn.utils.validation import has_fit_parameter

        estimator = _estimator(self.path)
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


def _estimator(path: str) -> Any:
    """A new, unfitted copy."""
    from sklearn.base import clone

    found = _resolved(path)
    estimator = found() if callable(found) else found
    if not hasattr(estimator, "get_params"):
        raise InputError(
            f"The model {path} is no scikit-learn classifier. A torch module's class or function "
            "must take the number of classes as its argument."
        )
    return clone(estimator)


def _resolved(path: str) -> Any:
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"The model {path!r} cannot be imported: {error}. Write it as package.module:name, "
            "and install the package or put its folder on PYTHONPATH."
        ) from error
