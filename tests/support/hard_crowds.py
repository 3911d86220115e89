"""Simulated crowds that break the usual assumptions: copies, bots, rare classes and machines.

Answers are arrays of [item, annotator], with NONE for no vote; sets add an axis of ticks.
"""

import numpy as np
import pandas as pd

from labelstore.kernels.hashing import mix
from labelstore.records import NONE
from tests.support.crowds import class_labels, coded_votes, set_votes_from


def answers(random, truth, accuracies, n_classes, ordered=False):
    """Errors are spread evenly over the other classes, or mostly to neighbours if ordered."""
    steps = np.abs(np.subtract.outer(*[np.arange(n_classes)] * 2))
    stray = np.where(steps, 1 / np.maximum(steps, 1) ** (2 * ordered), 0)
    upto = (stray / stray.sum(axis=1, keepdims=True)).cumsum(axis=1)[truth]
    shape = len(truth), len(accuracies)
    wrong = (random.random((*shape, 1)) > upto[:, None, :-1]).sum(axis=2)
    return np.where(random.random(shape) < accuracies, truth[:, None], wrong)


def ticks(random, truth, hit_rates, false_rates):
    """From `truth` as [item, class]."""
    chance = np.where(truth[:, None], np.c_[hit_rates], np.c_[false_rates])
    return (random.random(chance.shape) < chance).astype(int)


def copied(random, original, own, rate):
    """Each annotator of `own` gives the answer of `original` at this rate."""
    takes = random.random(own.shape[:2]) < rate
    return np.where(takes.reshape(takes.shape + (1,) * (own.ndim - 2)), original[:, None], own)


def thinned(random, given, per_item):
    """Each item keeps the answers of so many annotators."""
    kept = random.random(given.shape[:2]).argsort(axis=1) < per_item
    return np.where(kept.reshape(kept.shape + (1,) * (given.ndim - 2)), given, NONE)


def votes_of(given, n_classes, ordered=False):
    if given.ndim == 3:
        item, annotator = np.nonzero(given[..., 0] != NONE)
        names = np.array([f"c{k:02}" for k in range(n_classes)])
        sets = [names[row == 1].tolist() for row in given[item, annotator]]
        frame = pd.DataFrame({"item": item, "annotator": annotator, "label": sets})
        frame["item"] = frame["item"].map("i{:07}".format)
        return set_votes_from(frame, names.tolist())
    item, annotator = np.nonzero(given != NONE)
    keys = mix(np.arange(1, len(given) + 1, dtype=np.uint64))
    labels = class_labels((f"c{k:02}" for k in range(n_classes)), ordered)
    return coded_votes(item, annotator, given[item, annotator], keys, given.shape[1], labels)


def labels_of(consensus, votes):
    """In the form of the truth: class codes, or ticks as [item, class]."""
    if votes.labels.members is None:
        return consensus.label
    texts = np.array(votes.labels.texts.to_pylist() + consensus.new_texts.to_pylist())
    return np.stack(
        [np.char.find(texts[consensus.label], f"c{k:02}") >= 0 for k in range(votes.n_classes)], 1
    )


class Crowd:
    """A seeded truth of one kind, and annotators of any accuracy for it."""

    def __init__(self, kind, n_items, shares, seed):
        """`shares` are the classes', or for sets each class's chance to apply."""
        self.kind, self.n_classes, self.random = kind, len(shares), np.random.default_rng(seed)
        if kind == "multilabel":
            self.truth = self.random.random((n_items, len(shares))) < shares
        else:
            self.truth = self.random.choice(len(shares), n_items, p=shares / np.sum(shares))

    def honest(self, accuracies):
        """On sets, an annotator gets the whole set right about that often."""
        accuracies = np.asarray(accuracies)
        if self.kind == "multilabel":
            each = accuracies ** (1 / self.n_classes)
            return ticks(self.random, self.truth, each, 1 - each)
        return answers(self.random, self.truth, accuracies, self.n_classes, self.kind == "ordinal")

    def guessing(self, n):
        if self.kind == "multilabel":
            return ticks(self.random, self.truth, [0.4] * n, [0.4] * n)
        return self.random.integers(self.n_classes, size=(len(self.truth), n))

    def votes(self, *parts):
        return votes_of(np.hstack(parts), self.n_classes, self.kind == "ordinal")

    def is_right(self, outcome, votes):
        equal = labels_of(outcome.consensus, votes) == self.truth
        return equal.reshape(len(equal), -1).all(axis=1)

    def gold(self, votes, n_items):
        """The first items' true answers; for sets, those that some vote also has."""
        gold = np.full(len(self.truth), NONE, np.int32)
        if self.kind != "multilabel":
            gold[:n_items] = self.truth[:n_items]
            return gold
        sets = votes.labels.members.to_pylist()
        code = {tuple(each): at for at, each in enumerate(sets) if at >= self.n_classes}
        gold[:n_items] = [code.get(tuple(np.flatnonzero(t)), NONE) for t in self.truth[:n_items]]
        return gold
