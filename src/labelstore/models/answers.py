"""Probabilities as [row, question, answer], so that classes and sets share their arithmetic.

A class task asks one question, whose answers are the classes. A multi-label task asks of each class
whether it applies: no (0) or yes (1).
"""

import numpy as np
from numpy.typing import NDArray

from labelstore.records import Floats

_FEW_ANSWERS = 16


def as_questions(probabilities: Floats, multilabel: bool) -> Floats:
    """From [..., class] to [..., question, answer]."""
    if multilabel:
        return no_and_yes(1 - probabilities, probabilities)
    return probabilities[..., None, :]


def no_and_yes(no: Floats, yes: Floats) -> Floats:
    """The answer is the slowest axis in memory, as NumPy reduces short rows ten times as slowly."""
    return np.moveaxis(np.stack([no, yes]), 0, -1)


def as_classes(probabilities: Floats, multilabel: bool) -> Floats:
    """From [..., question, answer] to [..., class]."""
    return probabilities[..., 1] if multilabel else probabilities[..., 0, :]


def chance_of(probabilities: Floats, answers: NDArray[np.integer]) -> Floats:
    """Per row: the probability that all of its answers, as [row, question], are right."""
    if probabilities.shape[2] == 2:  # many times as fast, which counts with many questions
        each = np.where(answers, probabilities[..., 1], probabilities[..., 0])
    else:
        each = np.take_along_axis(probabilities, answers[..., None], 2)[..., 0]
    chance: Floats = each.prod(axis=1)
    return chance


def entropy(probabilities: Floats) -> Floats:
    """Per row: the mean over its questions, in nats."""
    terms = -probabilities * np.log(np.where(probabilities > 0, probabilities, 1))
    nats: Floats = np.maximum(terms.sum(axis=2, dtype=np.float64).mean(axis=1), 0)
    return nats


def softmax(logits: Floats) -> Floats:
    if logits.shape[-1] <= _FEW_ANSWERS:  # lay them out as `no_and_yes` does
        logits = np.moveaxis(np.ascontiguousarray(np.moveaxis(logits, -1, 0)), 0, -1)
    # The floor keeps float32 clear of denormals, which are a hundred times slower.
    powers = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -40))
    powers /= powers.sum(axis=-1, keepdims=True)
    probabilities: Floats = powers
    return probabilities
