"""What votes and models say together.

Arrays here are [row, question, answer]. A class task asks one question, whose answers are the
classes. A multi-label task asks of each class whether it applies: no (0) or yes (1).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labelstore.models.base import Rows
from labelstore.records import Floats

_SMALLEST = 1e-5  # no model may rule an answer out altogether
_CALIBRATION_STEPS = 10
_CALIBRATION_CELLS = 200_000
_SHARPEST = 1.5
_VOTE_CORRELATION = 0.1


@dataclass(frozen=True)
class Evidence:
    """What the votes alone say."""

    log_likelihood: Floats
    """log P(the row's votes | answer), up to a constant; zeros without votes."""
    prior: Floats
    """[question, answer]"""

    def of(self, rows: Rows) -> "Evidence":
        return Evidence(self.log_likelihood[rows], self.prior)

    def posterior(self, log_ratio: Floats | float = 0.0) -> Floats:
        """Given also log P(content | answer), up to a constant."""
        return softmax(np.log(self.prior) + self.log_likelihood + log_ratio)


@dataclass(frozen=True)
class Calibration:
    """Turns the scores of several models into one log P(content | answer)."""

    weight: Floats
    shift: Floats

    @classmethod
    def fit(
        cls, scores: Sequence[Floats], beliefs: Floats, start: float, most: float
    ) -> "Calibration":
        """A product of experts that predicts `beliefs`, by Newton's method.

        The weights are never negative, and sum to `start` at first and to at most `most`.
        """
        thinned = slice(None, None, -(-beliefs.size // _CALIBRATION_CELLS))
        stacked, beliefs = np.stack([each[thinned] for each in scores]), beliefs[thinned]
        share = (beliefs.sum(axis=0) + _SMALLEST) / len(beliefs)
        weight, bias = np.full(len(scores), start / len(scores), np.float32), np.log(share)
        for _ in range(_CALIBRATION_STEPS):
            pooled = np.tensordot(weight, stacked, 1)
            bias += np.log(share / (softmax(pooled + bias).mean(axis=0) + _SMALLEST / len(beliefs)))
            predicted = softmax(pooled + bias)
            centred = stacked - np.einsum("mrqa,rqa->mrq", stacked, predicted)[..., None]
            flat = centred.reshape(len(scores), -1)
            curvature = (flat * predicted.ravel()) @ flat.T
            curvature += (0.01 * curvature.trace() + _SMALLEST) * np.eye(len(scores))
            step = np.linalg.solve(curvature, flat @ beliefs.ravel())
            weight = np.maximum(weight + step.clip(-start, start), 0)
            weight *= most / max(weight.sum(), most)
        return cls(weight, bias - np.log(share))

    def __call__(self, scores: Sequence[Floats]) -> Floats:
        weighted = (weight * each for weight, each in zip(self.weight, scores, strict=True))
        return sum(weighted, start=self.shift)


def content_evidence(models: Sequence[Floats], fit_on: Rows, votes: Evidence) -> Floats:
    """log P(content | answer), from models' out-of-fold probabilities.

    Each model weighs as much as it helps to predict the `votes` of the rows `fit_on`, so one that
    knows nothing changes nothing.
    """
    scores = [np.log(each + _SMALLEST) for each in models]
    if not len(fit_on):
        return np.zeros_like(scores[0])
    sample = [each[fit_on] for each in scores]
    calibration = Calibration.fit(sample, votes.posterior(), 1, _SHARPEST)
    # Wrong votes make a model look worse than it is; the posterior holds fewer of them.
    calibration = Calibration.fit(sample, votes.posterior(calibration(sample)), 1, _SHARPEST)
    return calibration(scores)


def worth_of_a_vote(posterior: Floats, n_votes: NDArray[np.integer], accuracy: float) -> Floats:
    """Per row: how far one more vote is expected to lower the posterior's Brier score.

    The voter is right with probability `accuracy`, and otherwise errs evenly. Votes on one item
    are alike, so each earlier one lessens what the next can add.
    """
    wrong = (1 - accuracy) / max(posterior.shape[2] - 1, 1)
    squares = np.square(posterior)
    sharpness = squares.sum(axis=2, keepdims=True)
    chance = wrong + (accuracy - wrong) * posterior
    after = (wrong**2 * sharpness + (accuracy**2 - wrong**2) * squares) / chance
    gain = (after.sum(axis=2) - sharpness[..., 0]).sum(axis=1)
    worth: Floats = np.maximum(gain, 0) / (1 + _VOTE_CORRELATION * n_votes)
    return worth


def as_questions(probabilities: Floats, multilabel: bool) -> Floats:
    """From [..., class] to [..., question, answer]."""
    if multilabel:
        return np.stack([1 - probabilities, probabilities], axis=-1)
    return probabilities[..., None, :]


def as_classes(probabilities: Floats, multilabel: bool) -> Floats:
    """From [..., question, answer] to [..., class]."""
    return probabilities[..., 1] if multilabel else probabilities[..., 0, :]


def chance_of(probabilities: Floats, answers: NDArray[np.integer]) -> Floats:
    """Per row: the probability that all of its answers, as [row, question], are right."""
    chance: Floats = np.take_along_axis(probabilities, answers[..., None], 2).prod(axis=(1, 2))
    return chance


def entropy(probabilities: Floats) -> Floats:
    """Per row: the mean over its questions, in nats."""
    terms = -probabilities * np.log(np.where(probabilities > 0, probabilities, 1))
    nats: Floats = np.maximum(terms.sum(axis=2, dtype=np.float64).mean(axis=1), 0)
    return nats


def softmax(logits: Floats) -> Floats:
    # The floor keeps float32 clear of denormals, which are a hundred times slower.
    powers = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -40))
    powers /= powers.sum(axis=-1, keepdims=True)
    probabilities: Floats = powers
    return probabilities
