"""Converts between label codes and the [row, question, answer] arrays of `models.answers`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelstore.aggregators.outcome import AUTO
from labelstore.arrays import to_numpy
from labelstore.kernels.coding import Coded
from labelstore.kernels.grouping import ranges
from labelstore.kernels.hashing import pair_keys
from labelstore.kernels.tally import TIE
from labelstore.kinds.classes import consensus
from labelstore.kinds.sets import consensus as set_consensus
from labelstore.kinds.sets import set_texts
from labelstore.models.answers import as_questions, chance_of, no_and_yes
from labelstore.models.assisted import VoteEvidence, VotesByRow, evened
from labelstore.protocols.learning import TaskData
from labelstore.records import NONE, Codes, Floats

_VOTES_AT_ONCE = 2**22
_PSEUDO_VOTES = 0.5


@dataclass(frozen=True)
class LabelEncoding:
    data: TaskData

    @property
    def multilabel(self) -> bool:
        return self.data.votes.labels.members is not None

    @property
    def n_classes(self) -> int:
        return self.data.votes.n_classes

    @cached_property
    def _never_empty(self) -> bool:
        """As in the consensus: where no vote is the empty set, some class must apply."""
        votes, members = self.data.everyone, self.data.votes.labels.members
        return members is not None and bool(np.diff(to_numpy(members.offsets))[votes.label].all())

    def shares(self, row: Codes, label: Codes, weight: Floats, n_rows: int) -> Floats:
        """[row, class]: the share of each row's weight that is on labels with the class."""
        total = np.bincount(row, weight, n_rows)
        share = (weight / total[row]).astype(np.float32)
        members = self.data.votes.labels.members
        if members is not None:
            offsets = to_numpy(members.offsets)
            sizes = np.diff(offsets)[label]
            row, share = row.repeat(sizes), share.repeat(sizes)
            label = to_numpy(members.values)[ranges(offsets[label], sizes)]
        shares = np.zeros((n_rows, self.n_classes), np.float32)
        np.add.at(shares.ravel(), row.astype(np.intp) * self.n_classes + label, share)
        return np.minimum(shares, 1, out=shares)

    def nda(self, items: Codes) -> Floats:
        """[row, class]; zeros for an item without votes."""
        votes = self.data.votes
        parts = []
        for some in np.array_split(items, len(votes) // _VOTES_AT_ONCE + 1):
            n_votes = votes.offsets[some + 1] - votes.offsets[some]
            label = votes.label[ranges(votes.offsets[some], n_votes)]
            row = np.arange(len(some), dtype=np.int32).repeat(n_votes)
            parts.append(self.shares(row, label, np.ones(len(row)), len(some)))
        return np.concatenate(parts)

    def classes_in(self, labels: Codes) -> Floats:
        """[row, class]: 1 where the row's label has the class."""
        row = np.arange(len(labels), dtype=np.int32)
        return self.shares(row, labels, np.ones(len(labels)), len(labels))

    def answers(self, labels: Codes) -> Codes:
        """[row, question]"""
        return self.classes_in(labels).astype(np.int32) if self.multilabel else labels[:, None]

    def likeliest(self, probabilities: Floats, items: Codes) -> Codes:
        """Answers as [row, question]. A tie between classes is broken as it is among votes."""
        if self.multilabel:
            ticks = (probabilities[..., 1] > probabilities[..., 0]).astype(np.int32)
            if self._never_empty:
                ticks[np.arange(len(ticks)), probabilities[..., 1].argmax(axis=1)] = 1
            return ticks
        votes = self.data.votes
        leading = probabilities[:, 0] >= probabilities.max(axis=2) - TIE
        answers: Codes = leading.argmax(axis=1).astype(np.int32)
        tied = leading.sum(axis=1) > 1
        keys = pair_keys(votes.item_keys[items[tied], None], votes.labels.keys[: self.n_classes])
        answers[tied] = (keys * leading[tied]).argmax(axis=1)
        return answers[:, None]

    def chance(self, probabilities: Floats, answers: Codes) -> Floats:
        """Per row: the probability that the answers are right as a whole."""
        return np.minimum(chance_of(probabilities, answers) / self._possible(probabilities), 1)

    def doubt(self, probabilities: Floats, answers: Codes) -> Floats:
        """Per row: the probability that the weakest of the answers is wrong."""
        if not self.multilabel:
            return 1 - self.chance(probabilities, answers)
        possible = self._possible(probabilities).astype(np.float32)
        applies = np.minimum(probabilities[..., 1] / possible[:, None], 1)
        weakest: Floats = np.where(answers, 1 - applies, applies).max(axis=1, initial=0)
        return weakest

    def fill_missing(self, probabilities: Floats) -> None:
        """Replace NaN in [row, class], in place because the array may take gigabytes.

        A class that the model never predicts gets 0. One that was left out to save room is
        unlikely but possible, so it gets a small estimate.
        """
        stored = ~np.isnan(probabilities)
        np.copyto(probabilities, 0, where=~stored)
        cut = ~stored & probabilities.any(axis=0)
        if self.multilabel:
            guess = probabilities.min(axis=1, where=stored, initial=1) / 2
        else:
            guess = np.maximum(1 - probabilities.sum(axis=1), 0) / np.maximum(cut.sum(axis=1), 1)
        np.copyto(probabilities, guess[:, None], where=cut)

    def _possible(self, probabilities: Floats) -> Floats:
        """Per row: the probability of all the labels that are allowed."""
        if not self._never_empty:
            return np.ones(len(probabilities))
        empty: Floats = probabilities[..., 0].prod(axis=1, dtype=np.float64)
        return np.maximum(1 - empty, TIE)

    def labels_of(self, answers: Codes) -> Coded:
        """The label that each row of [row, question] answers stands for."""
        names = self.data.votes.labels.texts[: self.n_classes]
        if not self.multilabel:
            return Coded(answers[:, 0], names)
        row, label = np.nonzero(answers)
        return Coded.of(set_texts(row, Coded(label.astype(np.int32), names), len(answers)))


class VoteModel:
    """What people's and machines' votes say, under the task's method."""

    def __init__(self, encoding: LabelEncoding) -> None:
        data = encoding.data
        package = set_consensus if encoding.multilabel else consensus
        self._questions = encoding
        self._beliefs = package.beliefs(data.method, data.independent, data.gold)

    def alone(self, items: Codes) -> Floats:
        """The posterior without any model."""
        return as_questions(self._beliefs.posterior(items), self._questions.multilabel)

    def evidence(self, items: Codes) -> VoteEvidence:
        """The votes in the form in which they are combined with models."""
        encoding, beliefs = self._questions, self._beliefs
        votes, known = encoding.data.independent, encoding.data.known[items]
        n_votes = np.diff(votes.offsets)[items]
        # Other methods give shares of the vote, or posteriors too sure for any model to move.
        pseudo = 0 if encoding.data.method == AUTO else _PSEUDO_VOTES
        logs = beliefs.log_likelihood(items, doubt=pseudo / np.maximum(n_votes + pseudo, 1))
        prior = as_questions(beliefs.prior.astype(np.float32), encoding.multilabel)
        answers = np.full((len(items), len(prior)), NONE, np.int32)
        answers[known != NONE] = encoding.answers(known[known != NONE])
        if encoding.multilabel:
            return VoteEvidence(no_and_yes(0 * logs, logs), prior, answers, n_votes)
        by_row = VotesByRow(votes.offsets, votes.annotator + 1, votes.label).of(items)
        row = np.arange(len(items)).repeat(n_votes)
        right = beliefs.posterior(items)[row, by_row.label].sum(dtype=np.float64)
        noise = 1 - float(right) / len(row) if len(row) else 0
        return VoteEvidence(logs[:, None], evened(prior, noise), answers, n_votes, by_row)
