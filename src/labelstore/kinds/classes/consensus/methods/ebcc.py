"""Enhanced Bayesian classifier combination (Li, Rubinstein and Kim 2019).

Each class has subtypes, and each annotator a confusion matrix for every subtype, so that annotators
may err together. It is fitted by mean-field variational inference, with the paper's priors.
"""

import numpy as np
from scipy.special import digamma

from labelstore.kernels.hashing import uniform
from labelstore.kinds.classes.consensus import guessing
from labelstore.kinds.classes.consensus.beliefs import Beliefs
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.classes.consensus.matrices import alternate, room_for_subtypes, summed
from labelstore.kinds.classes.consensus.shards import ClassShard, ExpectedCounts, Parameters, Shards
from labelstore.records import Floats

_SUBTYPES = 10
_RIGHT, _WRONG = 4, 1  # pseudo-votes in a cell of a matrix: the paper's a_v and b_v
_CONCENTRATION = 0.1  # of the subtypes' shares: a_pi


def infer(votes: ClassVotes) -> Beliefs:
    n_subtypes = min(room_for_subtypes(votes), _SUBTYPES)
    if not n_subtypes:
        return guessing.infer(votes)
    shards, responses = Shards.of(votes, n_subtypes), votes.responses
    is_right = responses.label[:, None, None] == np.arange(votes.n_classes)
    pseudo = np.where(is_right, _RIGHT, _WRONG)

    def start(shard: ClassShard) -> Floats:
        """The items' hashes seed the subtypes, so the same votes always give the same result."""
        draws = np.stack([-np.log1p(-uniform(shard.keys, seed)) for seed in range(n_subtypes)], 1)
        subtypes: Floats = (draws / draws.sum(axis=1, keepdims=True))[:, :, None]
        return subtypes * shard.shares(votes.n_classes)

    def estimate(counts: ExpectedCounts) -> Parameters:
        seen = summed(counts.votes, responses.annotator, votes.n_annotators)
        seen += _RIGHT + _WRONG * (votes.n_classes - 1)
        likelihood = digamma(counts.votes + pseudo) - digamma(seen)[responses.annotator]
        subtypes = np.exp(digamma(counts.items + _CONCENTRATION / n_subtypes))
        # The paper's shares sum to less than 1, and to nearly 0 in a class with few items.
        subtypes /= subtypes.sum(axis=0)
        classes = np.exp(digamma(votes.start_sizes + counts.items.sum(axis=0)))
        return Parameters(np.exp(likelihood).astype(np.float32), subtypes * classes)

    counts = shards.count(start)
    return alternate(votes, shards, counts, estimate, subtypes_too=True).beliefs()
