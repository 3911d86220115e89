"""How well class predictions match a reference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from labelstore.kernels.grouping import ratio
from labelstore.models.answers import as_classes, as_questions, chance_of
from labelstore.records import NONE, Codes, Floats, Mask

_FEWEST_FOR_SVM = 5
_MOST_FOR_SVM = 500


class Score(NamedTuple):
    label: int
    """A class, or NONE for the total."""
    metric: str
    value: float
    """NaN where undefined, as is the precision of a class that was never predicted."""


def classification(
    probabilities: Floats, given: Codes, reference: Codes, multilabel: bool
) -> Iterator[Score]:
    """Of probabilities as [row, class] and the answers given from them, as [row, question].

    The total precision, recall and F1 are means over the classes of the reference, in which one
    that was never predicted counts as 0.
    """
    asked = as_questions(probabilities, multilabel)
    yield Score(NONE, "n_items", len(given))
    yield Score(NONE, "accuracy", (given == reference).all(axis=1).mean())
    yield Score(NONE, "log_loss", -np.log(np.maximum(chance_of(asked, reference), 1e-6)).mean())

    answers = np.arange(asked.shape[2])
    predicted, true = (as_classes(a[..., None] == answers, multilabel) for a in (given, reference))
    hits, n_predicted, n_true = (each.sum(axis=0) for each in (predicted * true, predicted, true))
    occurring = np.flatnonzero(n_true + n_predicted).tolist()
    yield from (Score(label, "n_items", n_true[label]) for label in occurring)
    for metric, values in {
        "precision": ratio(hits, n_predicted),
        "recall": ratio(hits, n_true),
        "f1": ratio(2 * hits, n_true + n_predicted),
    }.items():
        total = ratio(np.nansum(values[n_true > 0]), np.count_nonzero(n_true))
        yield Score(NONE, metric, float(total))
        yield from (Score(label, metric, values[label]) for label in occurring)


def against_votes(probabilities: Floats, nda: Floats) -> Iterator[Score]:
    """The mean absolute error against the NDA, over items and classes."""
    errors = np.abs(probabilities - nda).mean(axis=0, dtype=np.float64)
    yield Score(NONE, "mae", errors.mean())
    yield from (Score(label, "mae", error) for label, error in enumerate(errors))


def misses_from_entropy(
    entropy: Floats, missed: Mask, members: Mask, fitted_on: Mask
) -> Iterator[Score]:
    """How well an SVM for each class tells a model's misses from its hits by entropy alone.

    `members` is [row, class]. As in the papyri paper, the SVM meets equally many hits and misses,
    both among the rows that it is fitted on and among the others, on which it is scored.
    """
    from sklearn.svm import SVC

    def balanced(among: Mask) -> tuple[Floats, Mask]:
        hits, misses = np.flatnonzero(among & ~missed), np.flatnonzero(among & missed)
        size = min(len(hits), len(misses), _MOST_FOR_SVM)
        rows = np.concatenate([hits[:size], misses[:size]])
        return entropy[rows, None], missed[rows]

    n_missed = (members & missed[:, None]).sum(axis=0)
    for label in np.flatnonzero(n_missed > _FEWEST_FOR_SVM).tolist():
        examples, answers = balanced(members[:, label] & fitted_on)
        questions, truth = balanced(members[:, label] & ~fitted_on)
        if len(answers) < 2 * _FEWEST_FOR_SVM or not len(truth):
            continue
        said = SVC().fit(examples, answers).predict(questions)
        yield Score(label, "svm_items", len(truth))
        for outcome, value in (("miss", True), ("hit", False)):
            found = ((said == value) & (truth == value)).sum()
            yield Score(label, f"svm_{outcome}_precision", float(ratio(found, sum(said == value))))
            yield Score(label, f"svm_{outcome}_recall", 2 * found / len(truth))
