"""Cross-fitting: every item is scored by models that never saw it or its group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelstore import progress
from labelstore.kernels.hashing import uniform
from labelstore.models.base import Examples, FitSpec, Fitted, Model, Rows, Setup, Targets
from labelstore.models.executor import Executor
from labelstore.records import NONE, Codes, Floats, Keys, Mask

_FOLD_SEED = 0xF01D  # not a split's seed, or folds would follow the splits


def folds_of(keys: Keys, n_folds: int) -> Codes:
    """Each item's fold, from the key of its group or else its own. It never changes."""
    return (uniform(keys, _FOLD_SEED) * n_folds).astype(np.int32)


@dataclass(frozen=True)
class Folds:
    """Which model may score each row. With one fold, a single model learns from every example."""

    fold: Codes
    """Per row: the fold whose model alone may score it; NONE if no model learns from its group."""
    count: int

    @classmethod
    def of(
        cls, group_keys: Keys, train_rows: Rows, count: int, also: Rows | None = None
    ) -> "Folds":
        """`train_rows` are the rows that models will learn from.

        `also` are rows of `train` that a sample left out. They get a fold too, so that one model
        scores each of them instead of all models.
        """
        fold = folds_of(group_keys, count)
        if len(np.unique(fold[train_rows])) < 2:  # holding that fold out would leave nothing
            fold, count = np.zeros_like(fold), 1
        with_fold = group_keys[train_rows if also is None else np.concatenate([train_rows, also])]
        return cls(np.where(np.isin(group_keys, with_fold), fold, NONE), count)

    @property
    def out_of_fold(self) -> Mask:
        unseen: Mask = (self.fold == NONE) | (self.count > 1)
        return unseen

    def specs(
        self, name: str, train: Examples[Targets], val: Examples[Targets]
    ) -> list[FitSpec[Targets]]:
        return [
            FitSpec(
                f"{name}-fold{fold}",
                train.select((self.fold[train.rows] != fold) | (self.count == 1)),
                val,
                self._scored_by(fold),
            )
            for fold in range(self.count)
        ]

    def merged(self, predicted: Sequence[Floats]) -> Floats:
        """Per row: its own fold's prediction, or the mean of all where none learnt from it."""
        merged = np.zeros((len(self.fold), predicted[0].shape[1]), np.float32)
        for fold, outputs in enumerate(predicted):
            merged[self._scored_by(fold)] += outputs
        merged[self.fold == NONE] /= self.count
        return merged

    def _scored_by(self, fold: int) -> Rows:
        return np.flatnonzero((self.fold == fold) | (self.fold == NONE))


def fit_all(
    model: Model[Targets],
    inputs: Any,
    specs: Sequence[FitSpec[Targets]],
    setup: Setup,
    executor: Executor,
) -> list[Fitted[Targets]]:
    """Fit the model once for each spec, wherever the executor runs work."""
    batches = [specs] if model.cheap else [[spec] for spec in specs]
    fitted: list[Fitted[Targets]] = []
    for results in executor.map(_fit, (model, inputs, setup), batches, gpu=not model.cheap):
        fitted += results
        if not model.cheap:
            progress.log.info("Trained %d of %d models.", len(fitted), len(specs))
    return fitted


def _fit(
    shared: tuple[Model[Targets], Any, Setup], specs: Sequence[FitSpec[Targets]]
) -> list[Fitted[Targets]]:
    model, inputs, setup = shared
    return model.fit(inputs, specs, setup)
