"""Combines votes with models' predictions. Arrays are [row, question, answer]: see `answers`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from labelstore.kernels.grouping import distinct_pairs, ranges
from labelstore.kernels.left_out import left_out_log_likelihood
from labelstore.models.answers import softmax
from labelstore.models.base import Rows
from labelstore.records import NONE, Codes, Floats, Offsets

_SMALLEST = 1e-5  # no model may rule an answer out altogether
_CALIBRATION_STEPS = 8
_CALIBRATION_CELLS = 100_000
_ROWS_PER_SHIFT = 100
_SHARPEST = 2.5
_REFITS = 3
_WELL_INFORMED = 0.1  # of the entropy

# People and models are misled by the same items, so no source counts in full.
_CONTENT_WEIGHT = 0.9
_CONSENSUS_WEIGHT = 0.3
_REFITTED_WEIGHT = 0.5
_FEW_VOTES = 4
_SMOOTHING = 6.0
_MOST_CLASSES_TO_REFIT = 100
_MOST_CELLS_TO_REFIT = 2**25


@dataclass(frozen=True)
class VotesByRow:
    """Class votes, sorted by row."""

    offsets: Offsets
    annotator: Codes
    """Codes from 0. All anonymous votes share one."""
    label: Codes

    def of(self, rows: NDArray[np.integer]) -> VotesByRow:
        n_votes = np.diff(self.offsets)[rows]
        chosen = ranges(self.offsets[rows], n_votes)
        offsets = np.cumulative_sum(n_votes, include_initial=True)
        return VotesByRow(offsets, self.annotator[chosen], self.label[chosen])


@dataclass(frozen=True)
class VoteEvidence:
    """What the votes say about each row's true answer."""

    log_likelihood: Floats
    """log P(the row's votes | answer) under the consensus method, up to a constant."""
    prior: Floats
    """[question, answer]"""
    known: Codes
    """[row, question]: gold or a decision, else NONE."""
    n_votes: NDArray[np.integer]
    votes: VotesByRow | None = None

    def of(self, rows: Rows) -> VoteEvidence:
        votes = self.votes and self.votes.of(rows)
        logs, known, n_votes = self.log_likelihood[rows], self.known[rows], self.n_votes[rows]
        return VoteEvidence(logs, self.prior, known, n_votes, votes)

    @property
    def _vote_multiple(self) -> Floats:
        """[row, 1, 1]: the row's number of votes over _FEW_VOTES, and at least 1."""
        multiple: Floats = np.maximum(self.n_votes / _FEW_VOTES, 1, dtype=np.float32)
        return multiple[:, None, None]

    def posterior(self, log_ratio: Floats | float = 0.0) -> Floats:
        """Given also log P(content | answer), up to a constant. Known answers are not copied in."""
        # A model predicts how these annotators vote, so it adds less where many have voted.
        content = _CONTENT_WEIGHT / np.sqrt(self._vote_multiple) * log_ratio
        return softmax(np.log(self.prior) + self.log_likelihood + content)

    def pinned(self, posterior: Floats) -> Floats:
        """With known answers copied in."""
        known = self.known[..., None]
        return np.where(known == NONE, posterior, known == np.arange(posterior.shape[2]))

    def refitted(self, beliefs: Floats, log_ratio: Floats) -> Floats:
        """The posterior, after estimating annotators again from `beliefs`, which include content.

        Only content can show a mistake that most annotators share. The consensus method keeps
        some weight, so that the meaning of a class cannot drift from round to round.
        """
        votes, n_classes = self.votes, beliefs.shape[2]
        if not votes or not len(votes.label) or n_classes > _MOST_CLASSES_TO_REFIT:
            return self.posterior(log_ratio)
        annotator, label, pair = distinct_pairs(votes.annotator, votes.label, n_classes)
        if len(label) * n_classes > _MOST_CELLS_TO_REFIT:
            return self.posterior(log_ratio)
        beliefs = np.ascontiguousarray(beliefs[:, 0], np.float32)
        logs = left_out_log_likelihood(votes.offsets, pair, annotator, label, beliefs, _SMOOTHING)
        # A product over many votes is overconfident, so the consensus gains weight with the votes.
        # The extra weight goes to its posterior, since its likelihood would favour rare classes.
        weight = np.minimum(_CONSENSUS_WEIGHT * self._vote_multiple, 1)
        mixed = weight * self.log_likelihood + (weight - _CONSENSUS_WEIGHT) * np.log(self.prior)
        mixed += _REFITTED_WEIGHT / self._vote_multiple * logs[:, None]
        return replace(self, log_likelihood=mixed).posterior(log_ratio)


def evened(prior: Floats, noise: float) -> Floats:
    """Class shares, shrunk towards equal as far as bias could explain them (James and Stein).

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
        sample = slice(None, None, -(-beliefs.size // _CALIBRATION_CELLS))
        stacked, wanted = np.stack([each[sample] for each in scores]), beliefs[sample]
        share = _share(wanted)
        weight, bias = np.full(len(scores), start / len(scores), np.float32), np.log(share)
        for _ in range(_CALIBRATION_STEPS):
            pooled = np.tensordot(weight, stacked, 1)
            bias += np.log(share / _share(softmax(pooled + bias)))
            predicted = softmax(pooled + bias)
            centred = stacked - np.einsum("mrqa,rqa->mrq", stacked, predicted)[..., None]
            flat = centred.reshape(len(scores), -1)
            curvature = (flat * predicted.ravel()) @ flat.T
            curvature += (0.01 * curvature.trace() + _SMALLEST) * np.eye(len(scores))
            step = np.linalg.solve(curvature, flat @ wanted.ravel())
            weight = np.maximum(weight + step.clip(-start, start), 0)
            weight *= most / max(weight.sum(), most)
        if len(wanted) >= min(len(beliefs), _ROWS_PER_SHIFT * bias.size):
            return cls(weight, bias - np.log(share))

        # The sample holds too few rows of each class to say how it is shifted.
        share = _share(beliefs)
        predicted = softmax(cls(weight, np.log(share))(scores))
        return cls(weight, np.log(share / _share(predicted)))

    def __call__(self, scores: Sequence[Floats]) -> Floats:
        weighted = (weight * each for weight, each in zip(self.weight, scores, strict=True))
        return sum(weighted, start=self.shift)


def _share(probabilities: Floats) -> Floats:
    """[question, answer], never 0."""
    share: Floats = (probabilities.sum(axis=0) + _SMALLEST) / len(probabilities)
    return share


def posterior(
    evidence: VoteEvidence, alone: Floats, models: Sequence[Floats], fit_on: Rows
) -> Floats:
    """From the votes and from models' out-of-fold probabilities. `alone` is from the votes only.

    Each model weighs as much as it helps to predict the votes of the rows `fit_on`, so one that
    predicts nothing gets no weight.
    """
    if not len(fit_on):
        return alone
    scores = [np.log(each + _SMALLEST) for each in models]
    sample, found = [each[fit_on] for each in scores], evidence.posterior()
    # Wrong votes make a model look worse than it is, so it is weighed again on each new posterior.
    for turn in range(_REFITS + 1):
        beliefs = evidence.pinned(found)
        log_ratio = Calibration.fit(sample, beliefs[fit_on], 1, _SHARPEST)(scores)
        found = evidence.refitted(beliefs, log_ratio) if turn else evidence.posterior(log_ratio)
    # If the content explains little, the refit would override the method for no good reason.
    trust = min(_explained(beliefs[fit_on], log_ratio[fit_on]) / _WELL_INFORMED, 1)
    return found if trust == 1 else trust * found + (1 - trust) * alone


def _explained(beliefs: Floats, log_ratio: Floats) -> float:
    """The share of the entropy of the answers that the content removes."""
    sample = slice(None, None, -(-beliefs.size // _CALIBRATION_CELLS))
    logs = np.log(_share(beliefs[sample]))
    given_content = np.log(softmax(logs + log_ratio[sample]))
    before, after = (-(beliefs[sample] * each).sum(dtype=float) for each in (logs, given_content))
    return max(float(1 - after / before), 0) if before > 0 else 0
