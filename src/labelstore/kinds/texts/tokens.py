"""Texts cut into characters or words, each known by a 64-bit hash.

A character is a letter with its marks, as a reader sees it. In scripts written without spaces,
every character is a word. Hashes need no vocabulary, so shards of texts are cut independently.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from numpy.typing import NDArray

from labelstore.arrays import to_arrow, to_numpy, to_strings
from labelstore.kernels.compiled import kernel
from labelstore.kernels.hashing import pair_keys
from labelstore.records import Keys, Mask, MethodOptions, Offsets

Unit = Literal["character", "word"]
Points = NDArray[np.uint32]

_SPACE, _PUNCTUATION, _UNSPACED, _EXTENDS, _JOINS, _FLAG_HALF = (1 << bit for bit in range(6))
_TRAITS = {
    _SPACE: regex.compile(r"\s"),
    _PUNCTUATION: regex.compile(r"\p{P}"),
    _UNSPACED: regex.compile(
        r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Yi}\p{Tibetan}\p{Line_Break=SA}ー]"
    ),
    _EXTENDS: regex.compile(r"[\p{M}\p{GCB=EX}\p{GCB=SM}\p{GCB=ZWJ}\p{GCB=V}\p{GCB=T}]"),
    _JOINS: regex.compile(r"[\p{GCB=ZWJ}\p{GCB=PP}\p{InCB=Linker}]"),
    _FLAG_HALF: regex.compile(r"\p{GCB=RI}"),
}


@dataclass(frozen=True)
class Folding:
    """Which differences do not count. Apostrophes are spelling, not punctuation."""

    case: bool = False
    punctuation: bool = False

    @classmethod
    def of(cls, options: MethodOptions) -> Folding:
        return cls(options.fold_case, options.fold_punctuation)


AS_TYPED = Folding()
LOOSE = Folding(case=True, punctuation=True)


class _Source:
    """Texts end to end, as bytes and as code points."""

    def __init__(self, texts: pa.Array) -> None:
        offsets, buffer = _buffers(texts)
        self.data = buffer[offsets[0] : offsets[-1]]
        self.points: Points = np.frombuffer(str(self.data, "utf-8").encode("utf-32-le"), np.uint32)
        lengths = to_numpy(pc.utf8_length(texts))
        self.text_bounds = np.cumulative_sum(lengths, dtype=np.int64, include_initial=True)
        beyond_ascii = np.flatnonzero(np.bincount(self.points[self.points > 127]))
        self._alphabet = [*range(128), *beyond_ascii.tolist()]
        self.traits = self.table(_traits_of)

    def table(self, describe: Callable[[int], int]) -> Points:
        """By code point: a function's value, for those that occur."""
        table = np.zeros(self._alphabet[-1] + 1, np.uint32)
        table[self._alphabet] = list(map(describe, self._alphabet))
        return table

    def folded(self, folding: Folding, unit: Unit) -> Points:
        """By code point: the one that it is compared as, or 0 for none."""
        return self.table(partial(_folded, folding.case, folding.punctuation, unit))

    def pieces(self, bounds: Offsets) -> pa.Array:
        """The strings between these code points, without copying their bytes."""
        if len(self.data) > len(self.points):
            is_first = np.frombuffer(self.data, np.uint8) & 0xC0 != 0x80
            bounds = np.flatnonzero(np.append(is_first, True))[bounds]
        return _string_array(bounds, self.data)


@dataclass(frozen=True)
class Tokens:
    """Tokens that cover their texts without gaps: a word includes the white space before it."""

    unit: Unit
    source: _Source
    bounds: Offsets
    """Token t is source.points[bounds[t] : bounds[t + 1]]."""
    offsets: Offsets
    """Text i's tokens are those from offsets[i] up to offsets[i + 1]."""
    key: Keys
    """Per token: equal for tokens that are equal under the folding."""

    def __len__(self) -> int:
        return len(self.key)

    @cached_property
    def text(self) -> Offsets:
        """Per token: which text it is in."""
        return np.arange(len(self.offsets) - 1).repeat(np.diff(self.offsets))

    @cached_property
    def typed_key(self) -> Keys:
        """Per token: a hash of exactly what was typed, white space included."""
        return _digest(self.source.points, self.source.table(int), self.bounds)[0]

    def text_key(self) -> Keys:
        """Per text, of which none is empty: equal for texts that are equal under the folding."""
        position = np.arange(len(self)) - self.offsets[self.text]
        return np.add.reduceat(pair_keys(self.key, position.view(np.uint64)), self.offsets[:-1])

    def gist(self) -> tuple[Keys, Keys]:
        """Per word, without case and punctuation: its hash, and a set of bits for its letters."""
        return _digest(self.source.points, self.source.folded(LOOSE, "word"), self.bounds)

    def strings(self, chosen: Offsets) -> pa.Array:
        """These tokens as they were typed, white space included."""
        return self._pieces.take(to_arrow(chosen))

    def join(self, chosen: Offsets, offsets: Offsets) -> pa.Array:
        """New texts, of which the i-th is made of the tokens chosen[offsets[i]:offsets[i + 1]]."""
        pieces = self.strings(chosen)
        if self.unit == "word":
            # A word that opened its text has no space of its own.
            traits = self.source.traits
            is_spaced = traits[self.source.points[self.bounds[chosen]]] & _SPACE > 0
            unspaced = np.zeros(len(chosen), bool)
            if (traits & _UNSPACED).any():
                of_word = np.bitwise_or.reduceat(traits[self.source.points], self.bounds[:-1])
                unspaced = of_word[chosen] & _UNSPACED > 0
            apart = is_spaced | unspaced | np.roll(unspaced, 1)
            spaces = to_strings([" ", ""]).take(to_arrow(apart.view(np.uint8)))
            pieces = pc.binary_join_element_wise(spaces, pieces, to_strings([""])[0])
        return pc.utf8_trim_whitespace(concatenate(pieces, offsets))

    @cached_property
    def _pieces(self) -> pa.Array:
        return self.source.pieces(self.bounds)


def tokenise(texts: pa.Array, unit: Unit, folding: Folding = AS_TYPED) -> Tokens:
    """Cut trimmed texts. What the folding drops stays part of a neighbouring token."""
    return _cut(_Source(texts), unit, folding)


def concatenate(pieces: pa.Array, offsets: Offsets) -> pa.Array:
    """One string for each run of pieces, without copying their bytes."""
    byte_offsets, data = _buffers(pieces)
    return _string_array(byte_offsets[offsets], data)


def byte_lengths(texts: pa.Array) -> Offsets:
    return np.diff(_buffers(texts)[0])


def _cut(source: _Source, unit: Unit, folding: Folding) -> Tokens:
    points, folded = source.points, source.folded(folding, unit)

    def between(bounds: Offsets) -> Tokens:
        offsets = np.searchsorted(bounds, source.text_bounds)
        return Tokens(unit, source, bounds, offsets, _digest(points, folded, bounds)[0])

    if unit == "character" and folding.punctuation:
        # Of "a - b" one space must remain, and of "a -" none.
        words, is_space = _cut(source, "word", folding).bounds, source.traits[points] & _SPACE > 0
        last_ink = np.maximum.accumulate(np.where(is_space, -1, np.arange(len(points))))
        points = points * ~(is_space & (last_ink >= words[:-1].repeat(np.diff(words))))
        points.flags.writeable = False  # as the source's are, or Numba would compile twice
    tokens = between(
        _token_bounds(source.points, source.traits, source.text_bounds, unit == "word")
    )
    if not folding.punctuation or tokens.key.all():
        return tokens
    return between(tokens.bounds[np.append(_worth_keeping(tokens), True)])


def _worth_keeping(tokens: Tokens) -> Mask:
    """Marks each text's first token, and every non-blank token after its first non-blank one."""
    filled = tokens.key != 0
    filled_before = np.cumsum(filled) - filled
    first = tokens.offsets[tokens.text]
    keep: Mask = (np.arange(len(tokens)) == first) | (
        filled & (filled_before > filled_before[first])
    )
    return keep


def _buffers(texts: pa.Array) -> tuple[Offsets, pa.Buffer]:
    if not len(texts):
        return np.zeros(1, np.int64), pa.py_buffer(b"")
    texts = texts.cast(pa.large_string())
    _, offsets, data = texts.buffers()
    return np.frombuffer(offsets, np.int64, len(texts) + 1, texts.offset * 8), data


def _string_array(offsets: Offsets, data: pa.Buffer) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), data]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


@cache
def _traits_of(point: int) -> int:
    return sum(trait for trait, pattern in _TRAITS.items() if pattern.match(chr(point)))


@cache
def _folded(case: bool, punctuation: bool, unit: Unit, point: int) -> int:
    character = chr(point)
    if punctuation and character in "'’":
        return ord("'")
    if _traits_of(point) & (_SPACE * (unit == "word") | _PUNCTUATION * punctuation):
        return 0
    # Through upper case, so that a final sigma equals the other; "ß" has no one-letter form.
    lower = character.upper().lower() if case else character
    return ord(lower if len(lower) == 1 else character.lower()[0])


@kernel
def _token_bounds(points: Points, traits: Points, text_bounds: Offsets, words: bool) -> Offsets:
    """Where tokens start, and the end of the last. Characters follow Unicode Annex 29."""
    bounds, n_tokens = np.empty(len(points) + 1, np.int64), 0
    for text in range(len(text_bounds) - 1):
        in_unspaced, in_flag, before = False, False, 0
        for at in range(text_bounds[text], text_bounds[text + 1]):
            here = traits[points[at]]
            in_flag = here & _FLAG_HALF != 0 and not in_flag
            if at == text_bounds[text]:
                starts = True
            elif before & _SPACE:
                starts = not words
            elif here & _SPACE:
                starts = True
            elif here & _EXTENDS or before & _JOINS or (here & _FLAG_HALF and not in_flag):
                starts = False
            else:
                is_apart = here & _UNSPACED != 0 or (in_unspaced and not here & _PUNCTUATION)
                starts = is_apart or not words
            if not here & (_EXTENDS | _PUNCTUATION):
                in_unspaced = here & _UNSPACED != 0
            bounds[n_tokens], before = at, here
            n_tokens += starts
    bounds[n_tokens] = len(points)
    return bounds[: n_tokens + 1]


@kernel
def _digest(points: Points, folded: Points, bounds: Offsets) -> tuple[Keys, Keys]:
    """Per token: a hash of its points as folded, and a bit for each of them and each pair."""
    keys, letters = np.empty(len(bounds) - 1, np.uint64), np.empty(len(bounds) - 1, np.uint64)
    odd, one, top_six = np.uint64(0x9E3779B97F4A7C15), np.uint64(1), np.uint64(58)
    for token in range(len(keys)):
        key = bits = previous = np.uint64(0)
        for at in range(bounds[token], bounds[token + 1]):
            point = np.uint64(folded[points[at]]) * odd
            if point:
                key = (key ^ (key >> np.uint64(29)) ^ point) * odd
                pair = (previous * odd + point) * odd
                bits |= one << (point >> top_six) | one << (pair >> top_six)
                previous = point
        keys[token], letters[token] = key, bits
    return keys, letters
