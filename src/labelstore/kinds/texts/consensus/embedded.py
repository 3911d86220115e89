"""Picking the vote nearest to the weighted mean of the votes' sentence embeddings.

Only the products of embeddings within an item are kept, so memory does not grow with their size.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_arrow
from labelstore.errors import InputError
from labelstore.kernels.grouping import totals
from labelstore.kinds.texts.consensus.rating import rated
from labelstore.kinds.texts.panels import PANEL_SIZE, Panel, panel_of
from labelstore.kinds.texts.readings import ChosenTexts, TextShard, shards_of
from labelstore.records import NONE, Codes, Consensus, Floats, MethodOptions, Offsets, Votes

_MOST_ROUNDS = 100
_LEAST_DISTANCE = 1e-5
_LONGEST_GRAM = 4
_TAIL = 0.025  # reliability is the upper end of a 95% interval


@dataclass(frozen=True)
class Embedded:
    shard: TextShard
    panel: Panel
    product: Floats
    """Per pair of the panel."""
    square: Floats
    """Per reading: its product with itself."""
    to_known: Floats
    """Per reading: the squared distance to its item's gold text, or NaN."""

    def hiding(self, items: Offsets) -> "Embedded":
        is_hidden = np.isin(self.shard.items, items)[self.shard.item]
        return replace(self, to_known=np.where(is_hidden, np.nan, self.to_known))

    def to_mean(self, vote_weight: Floats) -> tuple[Floats, Floats]:
        """Per reading: its squared distance to its item's weighted mean, and their cosine."""
        shard, panel = self.shard, self.panel
        weight = totals(shard.reading, len(shard.item), vote_weight)
        weight /= shard.per_item(weight)[shard.item]
        product = np.bincount(panel.reading, weight[panel.other] * self.product)
        mean_square = shard.per_item(weight * product)[shard.item]
        cosine = product / np.sqrt(np.maximum(self.square * mean_square, 1e-30))
        return self.square - 2 * product + mean_square, cosine


def aggregate(votes: Votes, known: Codes, options: MethodOptions, by_likeness: bool) -> Consensus:
    shards = shards_of(votes, options)
    parts = [_embed(shard, votes, known, options) for shard in shards]
    choices, reliability = _fit(parts, _local_weights(parts, by_likeness), votes.n_annotators)
    return replace(rated(votes, known, options, shards, choices), weight=reliability)


def held_out(
    votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets], by_likeness: bool
) -> Iterator[tuple[Codes, pa.Array]]:
    parts = [_embed(shard, votes, gold, options) for shard in shards_of(votes, options)]
    local = _local_weights(parts, by_likeness)
    for fold in folds:
        choices, _ = _fit([part.hiding(fold) for part in parts], local, votes.n_annotators)
        for part, choice in zip(parts, choices, strict=True):
            is_hidden = np.isin(part.shard.items, fold)
            yield part.shard.items[is_hidden], choice.texts.filter(to_arrow(is_hidden))


def _local_weights(parts: list[Embedded], by_likeness: bool) -> list[Floats]:
    return [_local_reliability(p) if by_likeness else np.ones(len(p.square)) for p in parts]


def _local_reliability(part: Embedded) -> Floats:
    """Per reading: the mean, over the other votes, of a likeness of embeddings and one of words."""
    panel, shard = part.panel, part.shard
    square, other_square = part.square[panel.reading], part.square[panel.other]
    distance = square - 2 * part.product + other_square
    likeness = (np.exp(-distance / np.maximum(square * other_square, 1e-30)) + _gleu(part)) / 2
    n_others = shard.size[shard.item] - 1
    return np.maximum((panel.total(likeness) - 1) / np.maximum(n_others, 1), 1e-6)


def _gleu(part: Embedded) -> Floats:
    """Per pair: the word n-grams that both have, as a share of those in the longer text."""
    tokens = part.shard.tokens("word")
    grams = [
        Counter(
            tuple(words[start : start + n])
            for n in range(1, _LONGEST_GRAM + 1)
            for start in range(len(words) - n + 1)
        )
        for words in map(np.ndarray.tolist, np.split(tokens.key, tokens.offsets[1:-1]))
    ]
    pairs = zip(part.panel.reading.tolist(), part.panel.other.tolist(), strict=True)
    return np.array(
        [(grams[a] & grams[b]).total() / max(grams[a].total(), grams[b].total()) for a, b in pairs]
    )


def _fit(
    parts: list[Embedded], local: list[Floats], n_annotators: int
) -> tuple[list[ChosenTexts], Floats]:
    """Alternate between the means and the annotators' reliabilities; anonymous votes share one."""
    from scipy.special import chdtri

    own = [weight[part.shard.reading] for part, weight in zip(parts, local, strict=True)]
    size = n_annotators + 1
    annotators = [part.shard.annotator % size for part in parts]
    # A lone vote is its own mean, which says nothing of its annotator.
    telling = [
        ((part.shard.size[part.shard.item] > 1) | ~np.isnan(part.to_known))[part.shard.reading]
        for part in parts
    ]
    n_votes = sum(
        (totals(a, size, t) for a, t in zip(annotators, telling, strict=True)), np.zeros(size)
    )
    reliability = np.ones(size)
    for _ in range(_MOST_ROUNDS if n_votes.any() else 0):
        distance = np.zeros(size)
        for part, annotator, weight in zip(parts, annotators, own, strict=True):
            to_mean, _ = part.to_mean(reliability[annotator] * weight)
            to_answer = np.where(np.isnan(part.to_known), to_mean, part.to_known)
            distance += totals(annotator, size, to_answer[part.shard.reading] / weight)
        found = chdtri(np.maximum(n_votes, 1), _TAIL) / np.maximum(distance, _LEAST_DISTANCE)
        found = np.where(n_votes > 0, found / np.median(found[n_votes > 0]), 1)
        reliability, before = found, reliability
        if np.allclose(reliability, before, rtol=1e-5):
            break
    choices = [
        part.shard.pick(part.to_mean(reliability[annotator] * weight)[1])
        for part, annotator, weight in zip(parts, annotators, own, strict=True)
    ]
    return choices, reliability[:-1]


def _embed(shard: TextShard, votes: Votes, known: Codes, options: MethodOptions) -> Embedded:
    if options.embed is None:
        raise InputError("This method needs a sentence encoder. Choose another, such as 'auto'.")
    shard = shard.commonest(PANEL_SIZE)
    vectors = options.embed(shard.texts).astype(float)
    panel = panel_of(shard)
    blocks = np.split(vectors, shard.offsets[1:-1])
    product = np.concatenate([(block @ block.T).ravel() for block in blocks])
    to_known = np.full(len(vectors), np.nan)
    answer = known[shard.items[shard.item]]
    if (checked := answer != NONE).any():
        labels, position = np.unique(answer[checked], return_inverse=True)
        right = options.embed(votes.labels.texts.take(to_arrow(labels)))[position]
        to_known[checked] = ((vectors[checked] - right) ** 2).sum(axis=1)
    return Embedded(shard, panel, product, product[panel.reading == panel.other], to_known)
