"""What votes and models say together.

Arrays here are [row, question, answer]. A class task asks one question, whose answers are the
classes. A multi-label task asks of each class whether it applies: no (0) or yes (1).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from labelstore.kernels.grouping import distinct_pairs, ranges
from labelstore.kernels.left_out import left_out_log_likelihood
from labelstore.models.base import Rows
from labelstore.records import NONE, Codes, Floats, Offsets

_SMALLEST = 1e-5  # no model may rule an answer out altogether
_CALIBRATION_STEPS = 8
_CALIBRATION_CELLS = 100_000
_SHARPEST = 2.5
_REFITS = 3
_VOTE_CORRELATION = 0.1

# People and models are misled by the same items, so no source counts in full.
_CONTENT_SAY = 0.9
_CONSENSUS_SAY = 0.3
_REFITTED_SAY = 0.5
_FEW_VOTES = 4
_SMOOTHING = 6.0
_MOST_CLASSES_TO_REFIT = 100
_MOST_CELLS_TO_REFIT = 2**25


@dataclass(frozen=True)
class Ballots:
    """Class votes, sorted by row."""

    offsets: Offsets
    annotator: Codes
    """From 0; all anonymous voters are one."""
    label: Codes

    def of(self, rows: NDArray[np.integer]) -> Ballots:
        n_votes = np.diff(self.offsets)[rows]
        chosen = ranges(self.offsets[rows], n_votes)
        offsets = np.cumulative_sum(n_votes, include_initial=True)
        return Ballots(offsets, self.annotator[chosen], self.label[chosen])


@dataclass(frozen=True)
class Evidence:
    """What people say."""

    log_likelihood: Floats
    """log P(the row's votes | answer) under the consensus method, up to a constant."""
    prior: Floats
    """[question, answer]"""
    known: Codes
    """[row, question]: gold or a decision, else NONE."""
    ballots: Ballots | None = None

    def of(self, rows: Rows) -> Evidence:
        ballots = self.ballots and self.ballots.of(rows)
        return Evidence(self.log_likelihood[rows], self.prior, self.known[rows], ballots)

    def posterior(self, log_ratio: Floats | float = 0.0) -> Floats:
        """Given also log P(content | answer), up to a constant. Known answers are not copied in."""
        return softmax(np.log(self.prior) + self.log_likelihood + _CONTENT_SAY * log_ratio)

    def pinned(self, posterior: Floats) -> Floats:
        """With known answers copied in."""
        known = self.known[..., None]
        return np.where(known == NONE, posterior, known == np.arange(posterior.shape[2]))

    def refitted(self, beliefs: Floats, log_ratio: Floats) -> Floats:
        """The posterior, with annotators judged anew against `beliefs`, which content informed.

        Votes alone cannot show a mistake that most voters share; content can. The consensus
        method keeps a say, so that what a class means cannot drift from round to round.
        """
        ballots, n_classes = self.ballots, beliefs.shape[2]
        if not ballots or not len(ballots.label) or n_classes > _MOST_CLASSES_TO_REFIT:
            return self.posterior(log_ratio)
        annotator, label, pair = distinct_pairs(ballots.annotator, ballots.label, n_classes)
        if len(label) * n_classes > _MOST_CELLS_TO_REFIT:
            return self.posterior(log_ratio)
        beliefs = np.ascontiguousarray(beliefs[:, 0], np.float32)
        logs = left_out_log_likelihood(ballots.offsets, pair, annotator, label, beliefs, _SMOOTHING)
        # A product over many votes grows too sure, while their shares grow only more exact.
        many = np.maximum(np.diff(ballots.offsets) / _FEW_VOTES, 1, dtype=np.float32)[:, None, None]
        mixed = _CONSENSUS_SAY * many * self.log_likelihood + _REFITTED_SAY / many * logs[:, None]
        return replace(self, log_likelihood=mixed).posterior(log_ratio)


def evened(prior: Floats, noise: float) -> Floats:
    """Class shares less the unevenness that the crowd's biases could have made (James and Stein).

    `noise` is the share of votes that are wrong, which is about the error of a share's logarithm.
    """
    logs = np.log(prior)
    spread = logs.var(axis=1, keepdims=True) * logs.shape[1] / max(logs.shape[1] - 1, 1)
    return softmax(logs * np.maximum(1 - noise**2 / (spread + _SMALLEST), 0))


@dataclass(frozen=True)
class Calibration:
    """Turns the scores of several models into one log P(content | answer)."""

    weight: Floats
    shift: Floats

    @classmethod
    def fit(
        cls, scores: Sequence[Floats], beliefs: Floats, start: float, most: float
    ) -> Calibration:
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


def posterior(evidence: Evidence, models: Sequence[Floats], fit_on: Rows) -> Floats:
    """From the votes and from models' out-of-fold probabilities.

    Each model weighs as much as it helps to predict the votes of the rows `fit_on`, so one that
    knows nothing has no say.
    """
    if not len(fit_on):
        return evidence.posterior()
    scores = [np.log(each + _SMALLEST) for each in models]
    sample, found = [each[fit_on] for each in scores], evidence.posterior()
    # Wrong votes make a model look worse than it is; each posterior holds fewer of them.
    for turn in range(_REFITS + 1):
        beliefs = evidence.pinned(found)
        log_ratio = Calibration.fit(sample, beliefs[fit_on], 1, _SHARPEST)(scores)
        found = evidence.refitted(beliefs, log_ratio) if turn else evidence.posterior(log_ratio)
    return found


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
