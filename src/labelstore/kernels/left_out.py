"""The likelihood of each item's votes, under annotator models fitted without that item."""

import numpy as np

from labelstore.kernels.compiled import kernel
from labelstore.records import Codes, Floats, Offsets

_PSEUDO_VOTES = 5.0  # by an average annotator, added to each annotator's votes


@kernel
def left_out_log_likelihood(
    offsets: Offsets,
    pair: Codes,
    annotator: Codes,
    label: Codes,
    beliefs: Floats,
    smoothing: float,
) -> Floats:
    """log P(votes | class) as [item, class], given `beliefs` in each item's class.

    `pair` is per vote, and indexes the `annotator` and `label` of each pair that occurs. Each row
    of a confusion matrix has `smoothing` pseudo-votes of the pooled one, at that person's accuracy.
    """
    n_items, n_classes = beliefs.shape
    said = np.zeros((len(label), n_classes))
    for i in range(n_items):
        for vote in range(offsets[i], offsets[i + 1]):
            for k in range(n_classes):
                said[pair[vote], k] += beliefs[i, k]

    n_annotators = annotator[-1] + 1
    met, crowd = np.zeros((n_annotators, n_classes)), np.zeros((n_classes, n_classes))
    right, n_votes = np.zeros(n_annotators), np.zeros(n_annotators)
    sizes, all_right, all_votes = np.zeros(n_classes), 1.0, 2.0
    for p in range(len(label)):
        right[annotator[p]] += said[p, label[p]]
        all_right += said[p, label[p]]
        for k in range(n_classes):
            met[annotator[p], k] += said[p, k]
            n_votes[annotator[p]] += said[p, k]
            crowd[label[p], k] += said[p, k]
            sizes[k] += said[p, k]
            all_votes += said[p, k]
    for j in range(n_classes):
        for k in range(n_classes):  # with one right and one stray vote for each class
            crowd[j, k] = (crowd[j, k] + (j == k) + 1 / n_classes) / (sizes[k] + 2)
    usual = all_right / all_votes

    logs = np.zeros((n_items, n_classes), np.float32)
    for i in range(n_items):
        for vote in range(offsets[i], offsets[i + 1]):
            p = pair[vote]
            a, j = annotator[p], label[p]
            accuracy = right[a] - beliefs[i, j] + _PSEUDO_VOTES * usual
            accuracy /= n_votes[a] - 1 + _PSEUDO_VOTES
            odds = accuracy / (1 - accuracy) * (1 - usual) / usual
            for k in range(n_classes):
                start = crowd[j, k] * (odds if j == k else 1) / (1 + crowd[k, k] * (odds - 1))
                count = max(said[p, k] - beliefs[i, k], 0) + smoothing * start
                logs[i, k] += np.log(count / (met[a, k] - beliefs[i, k] + smoothing))
    return logs
