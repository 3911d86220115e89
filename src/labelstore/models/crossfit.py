"""Cross-fitting: every item is scored by models that never saw it or its group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelstore import progress
from labelstore.kernels.hashing import uniform
from labelstore.models.base import Answers, Fitted, Lesson, Model, Setup
from labelstore.models.executor import Executor
from labelstore.records import Keys

_FOLD_SEED = 0xF01D  # not a split's seed, or folds would follow the splits


def folds_of(keys: Keys, n_folds: int) -> NDArray[np.int32]:
    """Each item's fold, from the key of its group or else its own. It never changes."""
    return (uniform(keys, _FOLD_SEED) * n_folds).astype(np.int32)


def fit_all(
    model: Model[Answers],
    inputs: Any,
    lessons: Sequence[Lesson[Answers]],
    setup: Setup,
    executor: Executor,
) -> list[Fitted[Answers]]:
    """Fit the model once for each lesson, wherever the executor runs work."""
    batches = [lessons] if model.cheap else [[lesson] for lesson in lessons]
    fitted: list[Fitted[Answers]] = []
    for results in executor.map(_fit, (model, inputs, setup), batches, gpu=not model.cheap):
        fitted += results
        if not model.cheap:
            progress.log.info("Trained %d of %d models.", len(fitted), len(lessons))
    return fitted


def _fit(
    shared: tuple[Model[Answers], Any, Setup], lessons: Sequence[Lesson[Answers]]
) -> list[Fitted[Answers]]:
    model, inputs, setup = shared
    return model.fit(inputs, lessons, setup)
