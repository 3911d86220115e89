"""Finds the model for classes that the setting `model` names."""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from typing import TYPE_CHECKING

from labelstore import plugins
from labelstore.errors import InputError
from labelstore.models.estimator import Estimator

if TYPE_CHECKING:
    from labelstore.models.base import Model
    from labelstore.records import Floats
    from labelstore.settings.models import TrainSettings

BUILT_IN = {
    "auto": "labelstore.models.heads:from_settings",
    "resnet": "labelstore.models.resnet:from_settings",
}
MODELS: plugins.Registry[Callable[[TrainSettings], Model[Floats]]] = plugins.Registry(
    "models", "a model for classes", BUILT_IN
)
"""Each is a function that takes the task's settings and returns a model."""


def load(settings: TrainSettings) -> Model[Floats]:
    if settings.model in MODELS:
        return MODELS.load(settings.model)(settings)
    if ":" not in settings.model:
        raise InputError(
            f"{settings.model!r} is not a model for classes. Choose {', '.join(MODELS)}, or your "
            "own as package.module:name."
        )
    return _from_path(settings.model, settings.epochs)


def _from_path(path: str, epochs: int | None) -> Model[Floats]:
    """The model at `package.module:name`.

    That is a scikit-learn classifier (a class, an instance, or a function of no arguments that
    returns one), or else a class or function that takes the number of classes and returns a torch
    module.
    """
    try:
        found = plugins.resolve(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"The model {path!r} cannot be imported: {error}. Write it as package.module:name, "
            "and install the package or put its folder on PYTHONPATH."
        ) from error
    if hasattr(found, "fit") or (callable(found) and not signature(found).parameters):
        classifier = found() if callable(found) else found
        if not hasattr(classifier, "get_params"):
            raise InputError(
                f"The model {path} is no scikit-learn classifier. A torch module's class or "
                "function must take the number of classes as its argument."
            )
        if not hasattr(classifier, "predict_proba"):
            raise InputError(
                f"The model {path} gives no probabilities: it has no predict_proba. "
                "Wrap it in scikit-learn's CalibratedClassifierCV."
            )
        return Estimator(classifier)
    if not callable(found):
        raise InputError(
            f"The model {path} is neither a scikit-learn classifier nor something that takes the "
            "number of classes and returns a torch module."
        )
    from labelstore.models.network import Network

    return Network(found, epochs)
