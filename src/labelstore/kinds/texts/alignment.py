"""Aligning each item's texts into slots, one text after another, as ROVER does (Fiscus, 1997)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from labelstore.kernels.compiled import kernel
from labelstore.kernels.grouping import totals
from labelstore.records import Floats, Keys, Offsets

SCAFFOLD = 16
"""Once slots hold the tokens of many texts they match anything, and the alignment degrades.

So texts after this many are matched only with each slot's first token, and skip only mostly empty
slots freely.
"""

_MOST_VARIANTS = 256  # of one slot, beyond which equal tokens are no longer pooled

_UNLIKE = 1.3  # minus the likeness: a different word costs at least 0.3, and usually the full 1
_MATCH, _SKIP, _INSERT = 0, 1, 2


@dataclass(frozen=True)
class Alignment:
    """Slots in reading order. A variant is one distinct token in one slot."""

    slot_offsets: Offsets
    """Item i's slots are those from slot_offsets[i] up to slot_offsets[i + 1]."""
    slot: Offsets
    """Per token. A text with no token in a slot has a gap there."""
    variant: Offsets
    """Per token."""
    example: Offsets
    """Per variant: its first token."""

    @property
    def n_slots(self) -> int:
        return int(self.slot_offsets[-1])

    @cached_property
    def slot_item(self) -> Offsets:
        return np.arange(len(self.slot_offsets) - 1).repeat(np.diff(self.slot_offsets))

    @cached_property
    def variant_slot(self) -> Offsets:
        return self.slot[self.example]

    def tally(self, token_weight: Floats, item_weight: Floats) -> tuple[Floats, Floats]:
        """The weight behind each variant, and behind each slot's gap."""
        variants = totals(self.variant, len(self.example), token_weight)
        filled = totals(self.variant_slot, self.n_slots, variants)
        return variants, item_weight[self.slot_item] - filled


def align(
    keys: Keys,
    token_offsets: Offsets,
    text_offsets: Offsets,
    letters: Keys | None = None,
    passing: float = 0.0,
) -> Alignment:
    """Align the texts of each item in their order.

    Text j is keys[token_offsets[j]:token_offsets[j + 1]], and item i has the texts from
    text_offsets[i] up to text_offsets[i + 1]. The default costs are crowd-kit's.

    `passing` is the cost of skipping a slot that an earlier text skipped too. If it is 0, the
    word after such a slot can be misplaced at no cost.

    With `letters` from `Tokens.gist`, a word costs less in a slot that holds a similar word. A
    skip then costs at least the share of earlier texts that filled the slot, which keeps words
    from shifting onto similar neighbours.
    """
    graded = letters is not None
    slot, first, slot_offsets = _align(
        keys, keys if letters is None else letters, graded, passing, token_offsets, text_offsets
    )
    is_first = first == np.arange(len(first))
    return Alignment(slot_offsets, slot, (np.cumsum(is_first) - 1)[first], np.flatnonzero(is_first))


@kernel
def _likeness(letters: np.uint64, other: np.uint64) -> float:
    """Dice's coefficient of two sets of bits."""
    return 2 * _count_bits(letters & other) / max(_count_bits(letters) + _count_bits(other), 1)


@kernel
def _count_bits(bits: np.uint64) -> int:
    count = 0
    while bits:  # the compiler makes one instruction of this loop
        bits &= bits - np.uint64(1)
        count += 1
    return count


@kernel
def _align(
    keys: Keys,
    letters: Keys,
    graded: bool,
    passing: float,
    token_offsets: Offsets,
    text_offsets: Offsets,
) -> tuple[Offsets, Offsets, Offsets]:
    """Per token: its slot, and the first equal token there. Per item: where its slots start.

    While an item is being aligned, a slot is identified by the token that opened it.
    """
    slot, first = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    next_variant, n_filled = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    order, grown = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    toll = np.empty(len(keys) + 1, np.float64)
    slot_offsets = np.empty(len(text_offsets), np.int64)
    slot_offsets[0] = 0
    for item in range(len(text_offsets) - 1):
        n_slots = 0
        for text in range(text_offsets[item], text_offsets[item + 1]):
            start, end = token_offsets[text], token_offsets[text + 1]
            n_before = text - text_offsets[item]
            is_early = n_before < SCAFFOLD
            full = n_before if is_early else n_before / 2
            toll[n_slots] = 0
            for at in range(n_slots - 1, -1, -1):
                share = min(n_filled[order[at]] / full, 1.0)
                toll[at] = toll[at + 1] + (max(share, passing) if graded or share == 1 else passing)
            path = _cheapest_path(
                keys, letters, graded, next_variant, is_early, order[:n_slots], toll, start, end
            )
            token, at = start, 0
            for step in range(len(path)):
                opener = token if path[step] == _INSERT else order[at]
                grown[step] = opener
                at += path[step] != _INSERT
                if path[step] == _SKIP:
                    continue
                next_variant[token], n_filled[token] = -1, 0
                variant, looks = opener, 1
                while keys[variant] != keys[token] and next_variant[variant] >= 0:
                    variant, looks = next_variant[variant], looks + 1
                if keys[variant] != keys[token]:
                    next_variant[variant] = token if looks < _MOST_VARIANTS else -1
                    variant = token
                slot[token], first[token] = opener, variant
                n_filled[opener] += 1
                token += 1
            order, grown, n_slots = grown, order, len(path)
        for at in range(n_slots):
            grown[order[at]] = slot_offsets[item] + at
        start, end = token_offsets[text_offsets[item]], token_offsets[text_offsets[item + 1]]
        for token in range(start, end):
            slot[token] = grown[slot[token]]
        slot_offsets[item + 1] = slot_offsets[item] + n_slots
    return slot, first, slot_offsets


@kernel
def _cheapest_path(
    keys: Keys,
    letters: Keys,
    graded: bool,
    next_variant: Offsets,
    all_variants: bool,
    slots: Offsets,
    toll: Floats,
    start: int,
    end: int,
) -> NDArray[np.uint8]:
    """The moves that lay tokens start..end over the slots. Skipping from slot s on costs toll[s].

    Only cells through which a path may cost at most a limit are visited (Ukkonen, 1985), and each
    keeps one byte. The limit rises until a path gets through.
    """
    n_rows, n_slots = end - start, len(slots)
    moves = np.empty((n_rows + 1) * (n_slots + 1), np.uint8)
    row_origin, cost = np.empty(n_rows + 1, np.int64), np.empty(n_slots + 1, np.float64)

    def ahead(row: int, column: int) -> float:
        """The least that the rest of a path costs, going by the lengths that are left."""
        return max(n_rows - row - n_slots + column, toll[column] - n_rows + row, 0.0)

    slack, row, low, high = 2.0, 0, 0, -1
    while n_rows and (high < n_slots or low > high):
        # Raise the limit by how far the last try fell short, since time grows with the limit.
        slack *= min(max(1.1 * n_rows / row, 1.3), 4.0) if row else 1.0
        limit = ahead(0, 0) + slack
        for column in range(n_slots + 1):
            cost[column] = toll[0] - toll[column] if graded else column
        row, low, high, used = 0, 0, n_slots, 0
        while True:
            while low <= high and cost[high] + ahead(row, high) > limit:
                high -= 1
            while low <= high and cost[low] + ahead(row, low) > limit:
                low += 1
            if low > high or row == n_rows:
                break
            key, own_letters = keys[start + row], letters[start + row]
            row += 1
            row_origin[row] = used - low
            diagonal, left = cost[low], cost[low] + 1
            cost[low], moves[used] = left, _INSERT
            # None of these is negative. Saying so spares Numba a check at each use as an index.
            column, used = max(low, 0), max(used + 1, 0)
            while column < n_slots and (column <= high or left + ahead(row, column) <= limit):
                variant, change = max(slots[column], 0), 1.0
                while True:
                    change = min(change, 1.0 * (keys[variant] != key))
                    if graded:
                        change = min(change, _UNLIKE - _likeness(letters[variant], own_letters))
                    variant = next_variant[variant]
                    if variant < 0 or not all_variants:
                        break
                matched = diagonal + change
                skipped = left + (toll[column] - toll[column + 1])
                diagonal = cost[column + 1] if column < high else np.inf
                left = min(skipped, min(matched, diagonal + 1))
                cost[column + 1] = left
                # Without a branch, which would often be mispredicted. Of equals, the first wins.
                moves[used] = (left < matched) * (_SKIP + (left < skipped))
                column, used = column + 1, used + 1
            high = column
    path = np.empty(n_rows + n_slots, np.uint8)
    column, step = n_slots, len(path)
    while row or column:
        step -= 1
        path[step] = moves[row_origin[row] + column] if row else _SKIP
        row -= path[step] != _SKIP
        column -= path[step] != _INSERT
    return path[step:]
