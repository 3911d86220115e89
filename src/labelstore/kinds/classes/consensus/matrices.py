"""Expectation-maximisation for models that give each annotator a confusion matrix."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelstore.kernels.grouping import totals
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.classes.consensus.kernels import add_rows
from labelstore.kinds.classes.consensus.rounds import iterate
from labelstore.kinds.classes.consensus.shards import (
    MAX_TABLE,
    ClassShard,
    ExpectedCounts,
    Parameters,
    Shards,
    flat,
)
from labelstore.records import Codes, Floats

MAX_CLASSES = 100
_COMPARED = 1 << 18  # a sample of this many counts is enough to test convergence
_LISTED = 1e-3  # a class less likely than this gets no cell


def room_for_subtypes(votes: ClassVotes) -> int:
    """How many subtypes of each class fit in memory; 0 if even plain matrices do not."""
    if votes.n_classes > MAX_CLASSES:
        return 0
    return max(MAX_TABLE, len(votes)) // (len(votes.responses.label) * votes.n_classes)


@dataclass(frozen=True)
class Fit:
    votes: ClassVotes
    shards: Shards
    counts: ExpectedCounts
    parameters: Parameters
    smoothing: float = 0
    """Pseudo-votes for each cell of a matrix."""

    @property
    def prior(self) -> Floats:
        sizes = self.counts.items.sum(axis=0) + 1
        shares: Floats = sizes / sizes.sum()
        return shares

    def beliefs(self, weight: Floats | None = None) -> Beliefs:
        """If no weight is given, each annotator's weight is their informedness."""
        votes, prior = self.votes, self.prior
        if weight is None:
            # Equally accurate annotators can differ in informedness, so limit its smoothing.
            in_matrix = self.smoothing * votes.n_classes**2
            weight = votes.informedness(n_right(votes, self.counts.votes), prior, in_matrix)

        def likely(shard: ClassShard) -> Beliefs:
            posterior = np.einsum("imk->ik", self.parameters(shard)).ravel()
            listed = np.flatnonzero(posterior > _LISTED).astype(np.int32)
            item, label = np.divmod(listed, votes.n_classes)
            item += shard.items.start
            return Beliefs(item, label, posterior[listed].astype(np.float32), prior, weight)

        return Beliefs.joined(likely, self.shards.each)


def alternate(
    votes: ClassVotes,
    shards: Shards,
    counts: ExpectedCounts,
    estimate: Callable[[ExpectedCounts], Parameters],
    rounds: int | None = None,
    subtypes_too: bool = False,
) -> Fit:
    """Alternate between the M-step `estimate` and the E-step `shards.count` until convergence.

    By default only the classes must converge: items move between subtypes for much longer.
    """
    stride = counts.votes.size // _COMPARED | 1

    def sample() -> Floats:
        tables = [counts.votes] if counts.checked is None else [counts.votes, counts.checked]
        sampled = np.concatenate([table[::stride] for table in tables])
        return sampled if subtypes_too else np.einsum("amk->ak", sampled)[:, None]

    def step() -> float:
        nonlocal counts
        before = sample()
        counts = shards.count(estimate(counts))
        # Classes are weighted equally, so that a rare one must converge too.
        moved, size = (np.einsum("amk->k", each) for each in (np.abs(sample() - before), before))
        return float(np.mean(moved / (size + 1)))

    iterate(step, rounds)
    return Fit(votes, shards, counts, estimate(counts))


def summed(counted: Floats, group: Codes, n_groups: int) -> Floats:
    """Counts of votes, summed over each group of responses."""
    sums = np.zeros((n_groups, *counted.shape[1:]))
    add_rows(np.arange(len(group) + 1), group, flat(counted), flat(sums))
    return sums


def n_right(votes: ClassVotes, counted: Floats) -> Floats:
    """Per annotator: the expected number of their votes that are right."""
    responses = votes.responses
    right = counted[np.arange(len(responses.label)), :, responses.label].sum(axis=1)
    return totals(responses.annotator, votes.n_annotators, right)
