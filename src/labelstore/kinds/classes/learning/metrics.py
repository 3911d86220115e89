"""The rows of `model_metrics`. Only out-of-fold predictions are scored."""

from collections.abc import Iterator

import numpy as np

from labelstore.kernels.grouping import distinct, rows_of
from labelstore.kinds.classes.learning.questions import Questions
from labelstore.models import scores
from labelstore.models.answers import as_questions
from labelstore.models.base import Rows
from labelstore.protocols.learning import Metric, Predicted
from labelstore.records import NONE, SPLITS, Codes, Floats

_HEADLINES = ("accuracy", "f1", "log_loss")


def of(model: str, predicted: Predicted, questions: Questions) -> Iterator[Metric]:
    yield from _by_split(model, predicted, questions)
    material = questions.material
    rows = np.concatenate([_scored(split, predicted, questions) for split in SPLITS])
    items = predicted.item[rows]
    labels = _labels(items, questions)
    given = _given(_probabilities(predicted)[rows], items, questions)
    missed = (given != questions.answers(labels)).any(axis=1)
    members, in_train = questions.classes_in(labels) > 0, material.split[items] == 0
    for score in scores.misses_from_entropy(predicted.entropy[rows], missed, members, in_train):
        yield Metric(model, "held_out", "consensus", *score)


def totals(model: str, predicted: Predicted, questions: Questions) -> Iterator[Metric]:
    """The few that a comparison shows."""
    every = _by_split(model, predicted, questions)
    return (each for each in every if each.label == NONE and each.metric in _HEADLINES)


def _by_split(model: str, predicted: Predicted, questions: Questions) -> Iterator[Metric]:
    material = questions.material
    for split in SPLITS:
        rows = _scored(split, predicted, questions)
        items, probabilities = predicted.item[rows], _probabilities(predicted)[rows]
        references = {"consensus": _labels(items, questions), "gold": material.gold[items]}
        for reference, labels in references.items():
            if (has := labels != NONE).any():
                given = _given(probabilities[has], items[has], questions)
                answers = questions.answers(labels[has])
                found = scores.classification(
                    probabilities[has], given, answers, questions.multilabel
                )
                yield from (Metric(model, split, reference, *score) for score in found)
        if (voted := np.diff(material.votes.offsets)[items] > 0).any():
            found = scores.against_votes(probabilities[voted], questions.nda(items[voted]))
            yield from (Metric(model, split, "consensus", *score) for score in found)


def _scored(split: str, predicted: Predicted, questions: Questions) -> Rows:
    rows = rows_of(distinct(getattr(questions.material, split).item), predicted.item)
    rows = rows[rows != NONE]
    scored: Rows = rows[predicted.out_of_fold[rows]]
    return scored


def _given(probabilities: Floats, items: Codes, questions: Questions) -> Codes:
    return questions.likeliest(as_questions(probabilities, questions.multilabel), items)


def _labels(items: Codes, questions: Questions) -> Codes:
    known = questions.material.known[items]
    return np.where(known == NONE, questions.material.consensus[items], known)


def _probabilities(predicted: Predicted) -> Floats:
    assert predicted.probabilities is not None
    return predicted.probabilities
