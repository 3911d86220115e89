"""Expectation-maximisation for models that give each annotator a confusion matrix."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelstore.kernels.confusion import add_rows
from labelstore.kernels.grouping import totals
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.poll import Poll
from labelstore.kinds.classes.consensus.rounds import settle
from labelstore.kinds.classes.consensus.shards import (
    MAX_TABLE,
    Counts,
    Parameters,
    Shard,
    Shards,
    flat,
)
from labelstore.records import Codes, Floats

MAX_CLASSES = 100
_COMPARED = 1 << 18  # counts, of which a sample is enough to see whether they still move
_LISTED = 1e-3  # a class less likely than this gets no cell


def room_for_subtypes(poll: Poll) -> int:
    """How many subtypes of each class are affordable; 0 if not even plain matrices are."""
    if poll.n_classes > MAX_CLASSES:
        return 0
    return max(MAX_TABLE, len(poll.votes)) // (len(poll.answers.label) * poll.n_classes)


@dataclass(frozen=True)
class Fit:
    poll: Poll
    shards: Shards
    counts: Counts
    parameters: Parameters
    smoothing: float = 0
    """Imagined votes for each cell of a matrix."""

    @property
    def prior(self) -> Floats:
        sizes = self.counts.items.sum(axis=0) + 1
        shares: Floats = sizes / sizes.sum()
        return shares

    def beliefs(self, weight: Floats | None = None) -> Beliefs:
        """Unless a weight is given, annotators weigh their informedness."""
        poll, prior = self.poll, self.prior
        if weight is None:
            # Annotators who are equally accurate differ in this if their habits do.
            in_matrix = self.smoothing * poll.n_classes**2
            weight = poll.informedness(n_right(poll, self.counts.votes), prior, in_matrix)

        def likely(shard: Shard) -> Beliefs:
            posterior = np.einsum("imk->ik", self.parameters(shard)).ravel()
            listed = np.flatnonzero(posterior > _LISTED).astype(np.int32)
            item, label = np.divmod(listed, poll.n_classes)
            item += shard.items.start
            return Beliefs(item, label, posterior[listed].astype(np.float32), prior, weight)

        return Beliefs.joined(likely, self.shards.each)


def alternate(
    poll: Poll,
    shards: Shards,
    counts: Counts,
    estimate: Callable[[Counts], Parameters],
    rounds: int | None = None,
    until_subtypes_settle: bool = False,
) -> Fit:
    """Between the parameters that the counts imply, and the counts that those expect.

    Subtypes go on trading items long after the classes have settled.
    """
    stride = counts.votes.size // _COMPARED | 1

    def sample() -> Floats:
        tables = [counts.votes] if counts.checked is None else [counts.votes, counts.checked]
        sampled = np.concatenate([table[::stride] for table in tables])
        return sampled if until_subtypes_settle else np.einsum("amk->ak", sampled)[:, None]

    def step() -> float:
        nonlocal counts
        before = sample()
        counts = shards.count(estimate(counts))
        # Each class counts alike, or a rare one would never be seen to move.
        moved, size = (np.einsum("amk->k", each) for each in (np.abs(sample() - before), before))
        return float(np.mean(moved / (size + 1)))

    settle(step, rounds)
    return Fit(poll, shards, counts, estimate(counts))


def summed(votes: Floats, group: Codes, n_groups: int) -> Floats:
    """Counts of votes, summed over each group of answers."""
    sums = np.zeros((n_groups, *votes.shape[1:]))
    add_rows(np.arange(len(group) + 1), group, flat(votes), flat(sums))
    return sums


def n_right(poll: Poll, votes: Floats) -> Floats:
    """Per annotator: the expected number of their votes that are right."""
    answers = poll.answers
    right = votes[np.arange(len(answers.label)), :, answers.label].sum(axis=1)
    return totals(answers.annotator, poll.votes.n_annotators, right)
