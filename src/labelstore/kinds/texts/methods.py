"""What a consensus method for texts is, and the built-in ones.

A run reads a method's `settings` to see whether it has any work. So this module must load quickly,
and imports the code that needs Numba only when a method runs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np
import pyarrow as pa

from labelstore.kernels.grouping import totals
from labelstore.kernels.hashing import pair_keys
from labelstore.records import Codes, Consensus, MethodOptions, Offsets, Votes

if TYPE_CHECKING:
    from labelstore.kinds.texts.readings import ChosenTexts, TextShard
    from labelstore.kinds.texts.tokens import Unit

FoldTexts = Iterator[tuple[Codes, pa.Array]]
"""Batches of item codes and their texts."""


class TextMethod(Protocol):
    """A method that looks at each item alone need not implement this: see `ItemByItem`."""

    @property
    def settings(self) -> tuple[str, ...]:
        """The task's settings, besides the folding, whose change makes its results stale."""

    def aggregate(self, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
        """Each item's text. `known` holds gold, which may help the fit but is not copied in."""

    def held_out(
        self, votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets]
    ) -> FoldTexts:
        """The texts that each fold's items get when that fold's gold is hidden."""


@dataclass(frozen=True)
class ItemByItem:
    """A method made from a function that chooses each item's text from that item's votes alone.

    The default method's model supplies the confidence.
    """

    choose: Callable[[TextShard], ChosenTexts]
    """It may be sent to a cluster, so it must be defined at the top level of a module."""
    settings: ClassVar[tuple[str, ...]] = ()

    def aggregate(self, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
        from labelstore.kinds.texts.consensus.rating import rated
        from labelstore.kinds.texts.readings import shards_of, spread

        shards = shards_of(votes, options)
        return rated(votes, known, options, shards, spread(options, self.choose, shards))

    def held_out(
        self, votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets]
    ) -> FoldTexts:
        from labelstore.kinds.texts.readings import shards_of

        for shard in shards_of(votes.select(np.isin(votes.item, np.concatenate(folds))), options):
            yield shard.items, self.choose(shard).texts


class _WeightedMerge:
    """The default: word by word, by who typed each word and how it is used on other items."""

    settings: ClassVar[tuple[str, ...]] = ()

    def aggregate(self, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
        from labelstore.kinds.texts.consensus.rating import merged

        return merged(votes, known, options)

    def held_out(
        self, votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets]
    ) -> FoldTexts:
        from labelstore.kinds.texts.consensus.rating import merged_held_out

        return merged_held_out(votes, gold, options, folds)


@dataclass(frozen=True)
class _NearestToMean:
    """RASA (Li and Fukumoto, 2019): the vote nearest to a reliability-weighted mean embedding."""

    by_likeness: bool
    """HRRASA (Li, 2020) also weights each vote by its likeness to the item's other votes."""
    settings: ClassVar[tuple[str, ...]] = ("text_encoder",)

    def aggregate(self, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
        from labelstore.kinds.texts.consensus import embedded

        return embedded.aggregate(votes, known, options, self.by_likeness)

    def held_out(
        self, votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets]
    ) -> FoldTexts:
        from labelstore.kinds.texts.consensus import embedded

        return embedded.held_out(votes, gold, options, folds, self.by_likeness)


def _majority(shard: TextShard) -> ChosenTexts:
    """The commonest whole text. Texts that are equal under the folding pool their votes."""
    key = shard.tokens("character").text_key()
    pools, pool = np.unique(pair_keys(key, shard.item.astype(np.uint64)), return_inverse=True)
    pooled = totals(pool, len(pools), shard.count)[pool]
    most = np.zeros(len(pools), np.int64)
    np.maximum.at(most, pool, shard.count)
    return shard.pick(pooled * (shard.count == most[pool]))


def _medoid(shard: TextShard) -> ChosenTexts:
    """The vote with the fewest character edits to all the others."""
    from labelstore.kinds.texts.panels import panel_of

    panel = panel_of(shard)
    return shard.pick(-panel.total(panel.edits(shard.tokens("character"))))


def _rover(unit: Unit, shard: TextShard) -> ChosenTexts:
    """ROVER (Fiscus, 1997). On characters (Tarride et al., 2023) it can spell new words."""
    from labelstore.kinds.texts.rover import rover_texts

    return rover_texts(unit, shard)


AUTO: TextMethod = _WeightedMerge()
HRRASA: TextMethod = _NearestToMean(by_likeness=True)
MAJORITY: TextMethod = ItemByItem(_majority)
MEDOID: TextMethod = ItemByItem(_medoid)
RASA: TextMethod = _NearestToMean(by_likeness=False)
ROVER: TextMethod = ItemByItem(partial(_rover, "word"))
ROVER_CHAR: TextMethod = ItemByItem(partial(_rover, "character"))
