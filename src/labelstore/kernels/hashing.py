"""Fixed 64-bit hashes. Splits and ties rest on them, so they must never change."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from labelstore.records import Keys

_BYTES_AT_ONCE = 1 << 17  # keeps the per-byte arrays in the processor's cache


def mix(keys: Keys) -> Keys:
    """Scramble bits with the SplitMix64 finaliser."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def pair_keys(first: Keys, second: Keys) -> Keys:
    """One key for two. Of an item's tied labels, the highest `pair_keys(item, label)` wins."""
    return mix(first + mix(second ^ np.uint64(0x9E3779B97F4A7C15)))


def uniform(keys: Keys, seed: int) -> NDArray[np.float64]:
    """A number in [0, 1) for each key, independent from seed to seed."""
    return (pair_keys(keys, np.array([seed], np.uint64)) >> np.uint64(11)) / 2.0**53


def text_keys(texts: pa.Array) -> Keys:
    """Hash each text's UTF-8 bytes, as the sum of a hash of every (position, byte)."""
    keys = np.zeros(len(texts), np.uint64)
    if not len(texts):
        return keys
    texts = texts.cast(pa.large_string())
    _, offset_buffer, data_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset :][: len(texts) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)
    starts = offsets.searchsorted(np.arange(offsets[0], offsets[-1], _BYTES_AT_ONCE))
    for start, stop in pairwise(np.unique([*starts, len(texts)])):
        bounds = offsets[start : stop + 1]
        position = np.arange(bounds[0] + 1, bounds[-1] + 1) - bounds[:-1].repeat(np.diff(bounds))
        terms = mix(position.view(np.uint64) << np.uint64(8) | data[bounds[0] : bounds[-1]])
        sums = np.cumulative_sum(terms, include_initial=True)
        keys[start:stop] = np.diff(sums[bounds - bounds[0]])
    return mix(keys)
