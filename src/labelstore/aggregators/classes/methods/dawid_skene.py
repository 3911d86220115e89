"""A confusion matrix for each annotator (Dawid and Skene 1979)."""

import numpy as np

from labelstore.aggregators.beliefs import Beliefs
from labelstore.kernels.confusion import sweep
from labelstore.kernels.grouping import distinct_pairs
from labelstore.records import Codes, Votes


def infer(votes: Votes, known: Codes) -> Beliefs:
    k = votes.n_classes
    who, said, answer = distinct_pairs(votes.annotator + 1, votes.label, k)
    smoothing = (0.1 + (said[:, None] == np.arange(k))).astype(np.float32)
    likelihood, prior = smoothing, np.ones(k) / max(k, 1)
    posterior = np.zeros((votes.n_items, k), np.float32)
    for _ in range(20):
        counts = np.zeros(likelihood.shape)
        states = np.arange(k, dtype=np.int32)
        sweep(votes.offsets, answer, known, likelihood, prior, states, posterior, counts)
        seen = np.full((votes.n_annotators + 1, k), 1 + 0.1 * k)
        np.add.at(seen, who, counts)
        likelihood = ((counts + smoothing) / seen[who]).astype(np.float32)
    item, label = np.nonzero((posterior > 1e-6) & (np.diff(votes.offsets) > 0)[:, None])
    cells = item.astype(np.int32), label.astype(np.int32), posterior[item, label]
    return Beliefs(*cells, prior, np.ones(votes.n_annotators))
