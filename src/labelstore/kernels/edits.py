"""Edit distance between texts, in characters or words."""

from functools import partial

import numpy as np
import pyarrow as pa

from labelstore.kernels.compiled import in_threads, kernel
from labelstore.kernels.tokens import AS_TYPED, Folding, Tokens, Unit, tokenise
from labelstore.records import Floats, Keys, Offsets

_PAIRS_AT_ONCE = 4096


def edit_counts(
    texts: pa.Array, references: pa.Array, unit: Unit, folding: Folding = AS_TYPED
) -> tuple[Offsets, Offsets]:
    """Per pair: the edits between them, and the reference's length. Their sums give CER or WER."""
    pairs = [
        (texts[start : start + _PAIRS_AT_ONCE], references[start : start + _PAIRS_AT_ONCE])
        for start in range(0, max(len(texts), 1), _PAIRS_AT_ONCE)
    ]
    edits, lengths = np.hstack(in_threads(partial(_count, unit, folding), pairs))
    return edits, lengths


def edits_between(tokens: Tokens, first: Offsets, second: Offsets) -> Offsets:
    """The edit distance of text first[k] to text second[k], for every k."""
    return levenshtein(tokens.key, tokens.offsets, first, tokens.key, tokens.offsets, second)


def share_of_longer(edits: Offsets, length: Offsets, other_length: Offsets) -> Floats:
    """Edit distance from 0 for equal texts to 1 for texts with nothing in common."""
    return np.divide(edits, np.maximum(np.maximum(length, other_length), 1))


def _count(unit: Unit, folding: Folding, pair: tuple[pa.Array, pa.Array]) -> Offsets:
    text, reference = (tokenise(texts, unit, folding) for texts in pair)
    each = np.arange(len(pair[0]))
    edits = levenshtein(text.key, text.offsets, each, reference.key, reference.offsets, each)
    return np.stack([edits, np.diff(reference.offsets)])


@kernel
def levenshtein(
    keys: Keys,
    offsets: Offsets,
    texts: Offsets,
    other_keys: Keys,
    other_offsets: Offsets,
    other_texts: Offsets,
) -> Offsets:
    """Distances between pairs of token runs, by Ukkonen's (1985) furthest-reaching diagonals.

    Takes about length + distance² steps a pair, which suits texts that mostly agree.
    """
    distances = np.empty(len(texts), np.int64)
    reach = np.empty(0, np.int64)
    for pair in range(len(texts)):
        a = keys[offsets[texts[pair]] : offsets[texts[pair] + 1]]
        b = other_keys[other_offsets[other_texts[pair]] : other_offsets[other_texts[pair] + 1]]
        n, m = len(a), len(b)
        if len(reach) < n + m + 3:
            reach = np.empty(2 * (n + m + 3), np.int64)
        # reach[n + 1 + d]: how much of `a` is matched on diagonal d, with the edits so far.
        for diagonal in range(n + m + 3):
            reach[diagonal] = -2
        reach[n + 1] = edits = -1
        while reach[m + 1] < n:
            edits += 1
            spare = max(n, m) - edits
            lowest = max(-edits, -n, m - n - spare)
            left = reach[n + lowest]
            for diagonal in range(lowest, min(edits, m, m - n + spare) + 1):
                here = reach[n + 1 + diagonal]
                last = min(n, m - diagonal)
                row = min(max(left, here + 1, reach[n + 2 + diagonal] + 1), last)
                while row < last and a[row] == b[row + diagonal]:
                    row += 1
                reach[n + 1 + diagonal], left = row, here
        distances[pair] = edits
    return distances
