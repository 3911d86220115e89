"""Texts cut into characters or words, each known by a 64-bit hash.

A character is a letter with its marks, as a reader sees it. In scripts written without spaces,
every character is a word. Hashes need no vocabulary, so shards of texts are cut independently.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from numpy.typing import NDArray

from labelstore.arrays import to_arrow, to_strings
from labelstore.kernels.compiled import kernel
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


@dataclass(frozen=True)
class Tokens:
    """Tokens that tile their texts: a word holds the white space before it."""

    unit: Unit
    folding: Folding
    points: Points
    """The texts' code points, end to end."""
    bounds: Offsets
    """Token t is points[bounds[t] : bounds[t + 1]]."""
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
        return _digest(self.points, self.bounds)[0]

    def gist(self) -> tuple[Keys, Keys]:
        """Per word, without case and punctuation: its hash, and a set of bits for its letters."""
        return _digest(_fold(self.points, LOOSE, "word"), self.bounds)

    def strings(self, chosen: Offsets) -> pa.Array:
        """These tokens as they were typed, white space included."""
        data = self.points.tobytes().decode("utf-32-le").encode()
        starts = np.flatnonzero(np.frombuffer(data + b"\0", np.uint8) & 0xC0 != 0x80)
        return _string_array(starts[self.bounds], pa.py_buffer(data)).take(to_arrow(chosen))

    def join(self, chosen: Offsets, offsets: Offsets) -> pa.Array:
        """New texts, of which the i-th is made of the tokens chosen[offsets[i]:offsets[i + 1]]."""
        pieces = self.strings(chosen)
        if self.unit == "word":
            # A word that opened its text has no space of its own.
            traits = _traits(self.points)
            unspaced = np.bitwise_or.reduceat(traits, self.bounds[:-1])[chosen] & _UNSPACED > 0
            apart = (traits[self.bounds[chosen]] & _SPACE > 0) | unspaced | np.roll(unspaced, 1)
            spaces = to_strings([" ", ""]).take(to_arrow(apart.view(np.uint8)))
            pieces = pc.binary_join_element_wise(spaces, pieces, to_strings([""])[0])
        return pc.utf8_trim_whitespace(concatenate(pieces, offsets))


def tokenise(texts: pa.Array, unit: Unit, folding: Folding = AS_TYPED) -> Tokens:
    """Cut trimmed texts. What the folding drops stays part of a neighbouring token."""
    points, text_bounds = _code_points(texts)
    traits = _traits(points)
    folded = _fold(points, folding, unit)
    if unit == "character" and folding.punctuation:
        # Of "a - b" one space must remain, and of "a -" none.
        words = tokenise(texts, "word", folding)
        position = np.arange(len(points))
        last_ink = np.maximum.accumulate(np.where(traits & _SPACE, -1, position))
        folded[
            (traits & _SPACE > 0) & (last_ink >= words.bounds[:-1].repeat(np.diff(words.bounds)))
        ] = 0
    bounds = np.flatnonzero(_token_starts(traits, text_bounds, unit == "word"))
    offsets = np.searchsorted(bounds, text_bounds)
    tokens = Tokens(unit, folding, points, bounds, offsets, _digest(folded, bounds)[0])
    if not folding.punctuation:
        return tokens
    bounds = bounds[np.append(_worth_keeping(tokens), True)]
    offsets = np.searchsorted(bounds, text_bounds)
    return replace(tokens, bounds=bounds, offsets=offsets, key=_digest(folded, bounds)[0])


def concatenate(pieces: pa.Array, offsets: Offsets) -> pa.Array:
    """One string for each run of pieces, without copying their bytes."""
    byte_offsets, data = _buffers(pieces)
    return _string_array(byte_offsets[offsets], data)


def byte_lengths(texts: pa.Array) -> Offsets:
    return np.diff(_buffers(texts)[0])


def _worth_keeping(tokens: Tokens) -> Mask:
    """Each text's first token, and whatever is not blank after its first that is not."""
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


def _code_points(texts: pa.Array) -> tuple[Points, Offsets]:
    offsets, buffer = _buffers(texts)
    data = buffer[offsets[0] : offsets[-1]].to_pybytes()
    starts = np.flatnonzero(np.frombuffer(data, np.uint8) & 0xC0 != 0x80)
    points = np.frombuffer(data.decode().encode("utf-32-le"), np.uint32).copy()
    return points, np.searchsorted(starts, offsets - offsets[0])


def _look_up(points: Points, describe: Callable[[str], int]) -> Points:
    """Apply a function of one character, calling it once for each that occurs."""
    occurs = np.bincount(points)
    table = np.zeros(len(occurs), np.uint32)
    table[occurs > 0] = [describe(chr(point)) for point in np.flatnonzero(occurs).tolist()]
    return table.take(points)


def _traits(points: Points) -> Points:
    return _look_up(points, _traits_of)


@cache
def _traits_of(character: str) -> int:
    return sum(trait for trait, pattern in _TRAITS.items() if pattern.match(character))


def _fold(points: Points, folding: Folding, unit: Unit) -> Points:
    """Code points as they are compared; 0 for those that are not."""
    ignored = _SPACE * (unit == "word") | _PUNCTUATION * folding.punctuation

    def fold(character: str) -> int:
        if folding.punctuation and character in "'’":
            return ord("'")
        if _traits_of(character) & ignored:
            return 0
        # Through upper case, so that a final sigma equals the other; "ß" has no one-letter form.
        lower = character.upper().lower() if folding.case else character
        return ord(lower if len(lower) == 1 else character.lower()[0])

    return _look_up(points, fold)


@kernel
def _token_starts(traits: Points, text_bounds: Offsets, words: bool) -> Mask:
    """Where tokens start, and the end of the last. Characters follow Unicode Annex 29."""
    starts = np.ones(len(traits) + 1, np.bool_)
    for text in range(len(text_bounds) - 1):
        in_unspaced, in_flag = False, False
        for at in range(text_bounds[text], text_bounds[text + 1]):
            here = traits[at]
            in_flag = here & _FLAG_HALF != 0 and not in_flag
            if at > text_bounds[text]:
                before = traits[at - 1]
                if before & _SPACE:
                    starts[at] = not words
                elif here & _SPACE:
                    starts[at] = True
                elif here & _EXTENDS or before & _JOINS or (here & _FLAG_HALF and not in_flag):
                    starts[at] = False
                elif words:
                    starts[at] = here & _UNSPACED != 0 or (in_unspaced and not here & _PUNCTUATION)
            if not here & (_EXTENDS | _PUNCTUATION):
                in_unspaced = here & _UNSPACED != 0
    return starts


@kernel
def _digest(points: Points, bounds: Offsets) -> tuple[Keys, Keys]:
    """Per token: a hash of its non-zero points, and a bit for each of them and each pair."""
    keys, letters = np.empty(len(bounds) - 1, np.uint64), np.empty(len(bounds) - 1, np.uint64)
    odd, one, top_six = np.uint64(0x9E3779B97F4A7C15), np.uint64(1), np.uint64(58)
    for token in range(len(keys)):
        key = bits = previous = np.uint64(0)
        for at in range(bounds[token], bounds[token + 1]):
            if points[at]:
                point = np.uint64(points[at]) * odd
                key = (key ^ (key >> np.uint64(29)) ^ point) * odd
                bits |= one << (point >> top_six) | one << (
                    (previous * odd + point) * odd >> top_six
                )
                previous = point
        keys[token], letters[token] = key, bits
    return keys, letters
