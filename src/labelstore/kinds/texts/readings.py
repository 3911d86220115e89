"""Text votes in shards of whole items, each of which can be worked on alone, anywhere.

A reading is one distinct text given for one item, by one vote or by many.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import text_scalar, to_arrow, to_numpy
from labelstore.kernels.compiled import in_threads
from labelstore.kernels.grouping import Integers, offsets_of
from labelstore.kernels.hashing import pair_keys
from labelstore.kinds.texts.tokens import Folding, Tokens, Unit, byte_lengths, tokenise
from labelstore.records import NONE, Codes, Floats, Keys, Mask, MethodOptions, Offsets, Votes

Work = TypeVar("Work")
Result = TypeVar("Result")

_SHARD_BYTES = 1 << 18
TIE = 1e-6


@dataclass(frozen=True)
class ChosenTexts:
    """One text for each item of a shard."""

    texts: pa.Array
    is_tie: Mask


@dataclass(frozen=True)
class TextShard:
    """Some items that have votes. The order of an item's readings ignores the order of import."""

    items: Codes
    offsets: Offsets
    """The i-th item's readings are those from offsets[i] up to offsets[i + 1]."""
    label: Codes
    """Per reading, as are the next three."""
    texts: pa.Array
    count: Offsets
    tie_key: Keys
    reading: Offsets
    """Per vote, in the order of `Votes`, as is the next."""
    annotator: Codes
    folding: Folding

    @cached_property
    def item(self) -> Offsets:
        """Per reading: its item's position in this shard."""
        return np.arange(len(self.items)).repeat(np.diff(self.offsets))

    @cached_property
    def size(self) -> Offsets:
        """Per item: its number of votes."""
        return self.per_item(self.count)

    def per_item(self, values: NDArray[Any]) -> NDArray[Any]:
        """Sums over each item's readings."""
        return np.add.reduceat(values, self.offsets[:-1])

    def tokens(self, unit: Unit) -> Tokens:
        return tokenise(self.texts, unit, self.folding)

    def pick(self, score: Floats) -> ChosenTexts:
        """Each item's reading with the highest score."""
        best, _ = best_of(self.item, len(self.items), score, self.tie_key)
        # Readings that are equal under the folding are no tie.
        level = np.flatnonzero(score >= score[best[self.item]] - TIE)
        key = self.tokens("character").text_key()
        differs = key[level] != key[best[self.item[level]]]
        is_tie = np.bincount(self.item[level], differs, len(best)) > 0
        return ChosenTexts(self.texts.take(to_arrow(best)), is_tie)

    def commonest(self, most: int) -> TextShard:
        """Only each item's most frequent readings, and their votes."""
        keep = np.arange(len(self.item)) - self.offsets[self.item] < most
        return replace(
            self,
            offsets=offsets_of(self.item[keep], len(self.items)),
            label=self.label[keep],
            texts=self.texts.filter(to_arrow(keep)),
            count=self.count[keep],
            tie_key=self.tie_key[keep],
            reading=(np.cumsum(keep) - 1)[self.reading[keep[self.reading]]],
            annotator=self.annotator[keep[self.reading]],
        )


def shards_of(votes: Votes, options: MethodOptions) -> list[TextShard]:
    """Consecutive runs of the votes, of about equal bytes. Without votes there are none."""
    vote_bytes = byte_lengths(votes.labels.texts)[votes.label]
    bytes_before = np.cumulative_sum(vote_bytes, include_initial=True)[votes.offsets[:-1]]
    _, first_item = np.unique(bytes_before // _SHARD_BYTES, return_index=True)
    cuts = np.unique(np.append(votes.offsets[first_item], len(votes)))
    return [_shard(votes, slice(*ends), Folding.of(options)) for ends in pairwise(cuts)]


def spread(
    options: MethodOptions, work: Callable[[Work], Result], shards: Iterable[Work]
) -> list[Result]:
    """Run `work` on each shard: on the cluster if there is one, and otherwise in threads."""
    return (options.map or in_threads)(work, shards)


def by_item(
    votes: Votes, shards: list[TextShard], parts: Iterable[NDArray[Any]], missing: Any
) -> NDArray[Any]:
    """The shards' values for their items, as one array over all items."""
    values = np.full(votes.n_items, missing)
    for shard, part in zip(shards, parts, strict=True):
        values[shard.items] = part
    return values


def texts_of(codes: Codes, texts: pa.Array) -> pa.Array:
    """The text of each code; an empty one for NONE."""
    found = texts.take(to_arrow(codes, null=codes == NONE)).cast(pa.large_string())
    return pc.coalesce(found, text_scalar(""))


def codes_among(existing: pa.Array, texts: pa.Array) -> tuple[Codes, pa.Array]:
    """Each text's code among the existing ones, or else after them; and those that are new."""
    code = to_numpy(pc.index_in(texts, existing.cast(texts.type)), null=NONE).copy()
    new = pc.dictionary_encode(texts.filter(to_arrow(code == NONE)))
    code[code == NONE] = len(existing) + to_numpy(new.indices)
    return code, new.dictionary


def best_of(group: Integers, n_groups: int, score: Floats, tie_key: Keys) -> tuple[Offsets, Mask]:
    """Per group: the member that scores highest (NONE if empty), and whether another ties."""
    top = np.full(n_groups, -np.inf)
    np.maximum.at(top, group, score.astype(float, copy=False))
    leaders = np.flatnonzero(score >= top[group] - TIE)
    top_key = np.zeros(n_groups, np.uint64)
    np.maximum.at(top_key, group[leaders], tie_key[leaders])
    winners = leaders[tie_key[leaders] == top_key[group[leaders]]]
    best = np.full(n_groups, NONE)
    best[group[winners]] = winners
    return best, np.bincount(group[leaders], minlength=n_groups) > 1


def _shard(votes: Votes, part: slice, folding: Folding) -> TextShard:
    items, position = np.unique(votes.item[part], return_inverse=True)
    cells = position * len(votes.labels) + votes.label[part]
    cells, cell, count = np.unique(cells, return_inverse=True, return_counts=True)
    item, label = np.divmod(cells, len(votes.labels))
    order = np.lexsort((votes.labels.keys[label], -count, item))
    label = label[order].astype(np.int32)
    return TextShard(
        items=items,
        offsets=offsets_of(item, len(items)),
        label=label,
        texts=votes.labels.texts.take(to_arrow(label)).cast(pa.large_string()),
        count=count[order],
        tie_key=pair_keys(votes.item_keys[items[item]], votes.labels.keys[label]),
        reading=np.argsort(order)[cell],
        annotator=votes.annotator[part],
        folding=folding,
    )
