"""ROVER (Fiscus, 1997): align the votes, then take the majority in every slot."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from labelstore.arrays import to_arrow
from labelstore.kernels.grouping import offsets_of, totals
from labelstore.kernels.hashing import pair_keys
from labelstore.kinds.texts.alignment import Alignment, align
from labelstore.kinds.texts.readings import ChosenTexts, TextShard, best_of
from labelstore.kinds.texts.tokens import AS_TYPED, Tokens, Unit, byte_lengths
from labelstore.records import NONE, Floats, Keys, Mask, Offsets


@dataclass(frozen=True)
class Majority:
    """The slots' winners: item i's text is the variants winners[offsets[i]:offsets[i + 1]]."""

    winners: Offsets
    offsets: Offsets
    is_tie: Mask
    """Per item: whether any of its slots was tied."""
    entropy: Floats
    """Per item: the mean over its slots, in nats, with a gap as one more symbol."""


def rover_texts(unit: Unit, shard: TextShard) -> ChosenTexts:
    """Under a folding, each winner is written in the way that most of its votes typed it."""
    tokens = shard.tokens(unit)
    alignment, won = rover(shard, tokens)
    chosen = alignment.example[won.winners]
    if unit == "word" or shard.folding != AS_TYPED:
        position = np.full(len(alignment.example), NONE)
        position[won.winners] = np.arange(len(chosen))
        token = np.flatnonzero(position[alignment.variant] != NONE)
        group, reading = position[alignment.variant[token]], tokens.text[token]
        key, count = tokens.typed_key[token], shard.count[reading].astype(float)
        chosen = token[commonest(group, len(chosen), key, count, shard.tie_key[reading])]
    texts = tokens.join(chosen, won.offsets)
    # Gaps may win every slot, but nobody voted for an empty text.
    most_typed = shard.texts.take(to_arrow(shard.offsets[:-1]))
    is_empty = byte_lengths(texts) == 0
    return ChosenTexts(pc.if_else(to_arrow(is_empty), most_typed, texts), won.is_tie | is_empty)


def rover(shard: TextShard, tokens: Tokens) -> tuple[Alignment, Majority]:
    alignment = align(tokens.key, tokens.offsets, shard.offsets)
    tie_key = shard.tie_key[tokens.text[alignment.example]]
    won = majority(alignment, shard.count[tokens.text], shard.size, tie_key)
    return alignment, _tidied(won, tokens, alignment) if tokens.unit == "character" else won


def majority(alignment: Alignment, count: Offsets, size: Offsets, tie_key: Keys) -> Majority:
    """`count` is votes per token, `size` votes per item, and `tie_key` is per variant.

    A token wins a tie with a gap, as in crowd-kit.
    """
    n_items, item, slot = len(size), alignment.slot_item, alignment.variant_slot
    votes, gap_votes = alignment.tally(count.astype(float), size.astype(float))
    best, tied = best_of(slot, alignment.n_slots, votes, tie_key)
    lead = votes[best] - gap_votes
    filled = lead >= 0

    def entropy_terms(votes: Floats, item: Offsets) -> Floats:
        split = np.flatnonzero((votes > 0) & (votes < size[item]))
        share = votes[split] / size[item[split]]
        return totals(item[split], n_items, -share * np.log(share))

    entropy = entropy_terms(votes, item[slot]) + entropy_terms(gap_votes, item)
    return Majority(
        winners=best[filled],
        offsets=offsets_of(item[filled], n_items),
        is_tie=np.bincount(item, filled & (tied | (lead == 0)), n_items) > 0,
        entropy=entropy / np.maximum(np.diff(alignment.slot_offsets), 1),
    )


def commonest(group: Offsets, n_groups: int, key: Keys, weight: Floats, tie_key: Keys) -> Offsets:
    """Per group, of which none is empty: a member with the key that weighs most."""
    _, first, same = np.unique(
        pair_keys(group.astype(np.uint64), key), return_index=True, return_inverse=True
    )
    best, _ = best_of(group[first], n_groups, totals(same, len(first), weight), tie_key[first])
    return first[best]


def _tidied(won: Majority, tokens: Tokens, alignment: Alignment) -> Majority:
    """Drop the winning spaces that are next to other white space or at either end of a text."""
    item = alignment.slot_item[alignment.variant_slot[won.winners]]
    point = tokens.source.points[tokens.bounds[alignment.example[won.winners]]]
    is_space, is_break = point == ord(" "), point == ord("\n")
    opens, closes = np.diff(item, prepend=-1) > 0, np.diff(item, append=-1) != 0
    is_white = is_space | is_break
    starts_run = ~is_white | ~np.roll(is_white, 1) | opens
    run = np.cumsum(starts_run)
    keep = ~is_space | (starts_run & (np.bincount(run, is_break | opens | closes)[run] == 0))
    offsets = offsets_of(item[keep], len(won.is_tie))
    return replace(won, winners=won.winners[keep], offsets=offsets)
