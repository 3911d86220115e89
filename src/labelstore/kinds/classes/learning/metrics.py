"""The rows of `model_metrics`. Only out-of-fold predictions are scored."""

from collections.abc import Iterator

import numpy as np

from labelstore.kernels.grouping import distinct, rows_of
from labelstore.kinds.classes.learning.encoding import LabelEncoding
from labelstore.models import scores
from labelstore.models.answers import as_questions
from labelstore.models.base import Rows
from labelstore.protocols.learning import Metric, Predicted, Split
from labelstore.records import NONE, SPLITS, Codes, Floats

_HEADLINES = ("accuracy", "f1", "log_loss")


def of(model: str, predicted: Predicted, encoding: LabelEncoding) -> Iterator[Metric]:
    yield from _by_split(model, predicted, encoding)
    data = encoding.data
    rows = np.concatenate([_scored(split, predicted) for split in data.splits.values()])
    items = predicted.item[rows]
    labels = _labels(items, encoding)
    given = _given(_probabilities(predicted)[rows], items, encoding)
    missed = (given != encoding.answers(labels)).any(axis=1)
    members, in_train = encoding.classes_in(labels) > 0, data.split[items] == SPLITS.index("train")
    # These are fitted on train and scored on the other two splits. The view is `entropy_svm`.
    for score in scores.misses_from_entropy(predicted.entropy[rows], missed, members, in_train):
        yield Metric(model, None, "consensus", *score)


def totals(model: str, predicted: Predicted, encoding: LabelEncoding) -> Iterator[Metric]:
    """The metrics that a comparison stores."""
    every = _by_split(model, predicted, encoding)
    return (each for each in every if each.label == NONE and each.metric in _HEADLINES)


def _by_split(model: str, predicted: Predicted, encoding: LabelEncoding) -> Iterator[Metric]:
    data = encoding.data
    for name, split in data.splits.items():
        rows = _scored(split, predicted)
        items, probabilities = predicted.item[rows], _probabilities(predicted)[rows]
        references = {"consensus": _labels(items, encoding), "gold": data.gold[items]}
        for reference, labels in references.items():
            if (has := labels != NONE).any():
                given = _given(probabilities[has], items[has], encoding)
                answers = encoding.answers(labels[has])
                found = scores.classification(
                    probabilities[has], given, answers, encoding.multilabel
                )
                yield from (Metric(model, name, reference, *score) for score in found)
        if (voted := np.diff(data.votes.offsets)[items] > 0).any():
            found = scores.against_votes(probabilities[voted], encoding.nda(items[voted]))
            yield from (Metric(model, name, "consensus", *score) for score in found)


def _scored(split: Split, predicted: Predicted) -> Rows:
    rows = rows_of(distinct(split.item), predicted.item)
    rows = rows[rows != NONE]
    scored: Rows = rows[predicted.out_of_fold[rows]]
    return scored


def _given(probabilities: Floats, items: Codes, encoding: LabelEncoding) -> Codes:
    return encoding.likeliest(as_questions(probabilities, encoding.multilabel), items)


def _labels(items: Codes, encoding: LabelEncoding) -> Codes:
    known = encoding.data.known[items]
    return np.where(known == NONE, encoding.data.consensus[items], known)


def _probabilities(predicted: Predicted) -> Floats:
    assert predicted.probabilities is not None
    return predicted.probabilities
