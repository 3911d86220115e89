"""A kind of label for counts, such as of birds in a picture. Counts within 10% are one answer."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.extending import (
    NONE,
    Answers,
    BadRowsError,
    Coded,
    Consensus,
    Kind,
    Measures,
    Registry,
)

TOLERANCE = 0.1
METHODS = Registry(
    "count_methods", "a method", {"auto": f"{__name__}:median", "majority": f"{__name__}:mode"}
)


def median(counts):
    return np.argsort(counts)[(len(counts) - 1) // 2]


def mode(counts):
    _, first, times = np.unique(counts, return_index=True, return_counts=True)
    return first[times.argmax()]


class CountKind(Kind):
    examples = ("10", "20", "40")
    methods = METHODS

    def encode(self, typed, classes, case=None):
        given = Coded.of(typed.labels)
        texts = [text.strip() for text in given.texts.to_pylist()]
        is_bad = np.array([bool(text) and not text.isdecimal() for text in texts], bool)
        if is_bad.any():
            raise BadRowsError(given.rows_with(is_bad), lambda row: "write a whole number.")
        values = pa.array([text and str(int(text)) for text in texts], pa.large_string())
        return Answers(given.respelled(values), None, classes)

    def same(self, first, second, options):
        return _near(_numbers(first), _numbers(second))

    def aggregate(self, method, votes, gold, options):
        choose, counts = METHODS.load(method), _numbers(votes.labels.texts)
        label = np.full(votes.n_items, NONE, np.int32)
        confidence = np.full(votes.n_items, np.nan)
        for item, given in _by_item(votes):
            label[item] = given[choose(counts[given])]
            confidence[item] = _near(counts[given], counts[label[item]]).sum() / (len(given) + 1)
        return Consensus(
            label, confidence, np.zeros(votes.n_items, bool), np.ones(votes.n_annotators)
        )

    def measure(self, votes, everyone, gold, options):
        return Measures(_agreement(votes), _agreement(everyone), np.full(votes.n_items, np.nan), {})


def _agreement(votes):
    """The share of each item's votes that are near their median."""
    counts, agreement = _numbers(votes.labels.texts), np.full(votes.n_items, np.nan)
    for item, given in _by_item(votes):
        if len(given) > 1:
            agreement[item] = _near(counts[given], np.median(counts[given])).mean()
    return agreement


def _by_item(votes):
    for item in np.flatnonzero(np.diff(votes.offsets)):
        yield item, votes.label[votes.offsets[item] : votes.offsets[item + 1]]


def _numbers(texts):
    return pc.cast(texts, pa.float64()).to_numpy(zero_copy_only=False)


def _near(first, second):
    return np.abs(first - second) <= TOLERANCE * np.maximum(first, second)


COUNT = CountKind("count")
