"""Whether annotators err together on some items, more than a plain fit expects."""

from dataclasses import dataclass

import numpy as np

from labelstore.kernels.compiled import in_threads
from labelstore.kinds.classes.consensus.kernels import leave_out, shared_errors
from labelstore.kinds.classes.consensus.matrices import Fit, summed
from labelstore.kinds.classes.consensus.shards import ClassShard, flat
from labelstore.records import Floats

_MOST_SHARDS = 20  # items are in the order of their hashes, so these are a random sample


@dataclass(frozen=True)
class Correlation:
    """The correlation of two votes' errors on one item, given its class. It is biased low."""

    value: float
    error: float
    """The standard error; infinite where no item has two votes."""


def error_correlation(fit: Fit) -> Correlation:
    votes, responses, counted = fit.votes, fit.votes.responses, fit.counts.votes[:, 0]
    met = summed(counted, responses.annotator, votes.n_annotators)
    right = np.zeros_like(met)
    right[responses.annotator, responses.label] = counted[np.arange(len(counted)), responses.label]
    usual = (right.sum(axis=0) + 1) / (met.sum(axis=0) + 2)
    pseudo = fit.smoothing * votes.n_classes
    n_counted, coincidence = met + pseudo, _coincidence(fit)
    accuracy = (right + pseudo * usual) / n_counted
    likelihood = flat(fit.parameters.likelihood)

    def sums(shard: ClassShard) -> list[float]:
        posterior, offsets, who = fit.parameters(shard), shard.offsets, shard.annotator
        # A fit is overconfident on the items that it was fitted to, which hides shared errors.
        leave_out(offsets, who, shard.response, likelihood, n_counted, flat(posterior))
        posterior = flat(shard.pinned(posterior))
        pairs = shared_errors(offsets, who, shard.label, posterior, accuracy, coincidence)
        found, most = pairs[
            :, shard.influence == 1
        ]  # one crowded item would outweigh all the others
        return [found.sum(), found @ found, most.sum()]

    found, squares, most = np.sum(in_threads(sums, fit.shards.each[:_MOST_SHARDS]), axis=0)
    if most < 1e-9:
        return Correlation(0, np.inf)
    return Correlation(found / most, np.sqrt(squares + 1) / most)


def _coincidence(fit: Fit) -> Floats:
    """Per class: the chance that two wrong votes on different items of it are equal."""
    n_classes = fit.votes.n_classes
    wrong = summed(fit.counts.votes[:, 0], fit.votes.responses.label, n_classes) + 1e-9
    np.fill_diagonal(wrong, 0)
    coincidence: Floats = np.square(wrong / wrong.sum(axis=0)).sum(axis=0)
    return coincidence
