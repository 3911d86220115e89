"""Edit distance between texts, in characters or words."""

from functools import partial

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from labelstore.arrays import to_arrow, to_numpy
from labelstore.kernels.compiled import in_threads
from labelstore.kernels.grouping import slices
from labelstore.kinds.texts.tokens import AS_TYPED, Folding, Unit, tokenise
from labelstore.records import Floats, Keys, Mask, Offsets

_PAIRS_AT_ONCE = 4096
_CODE_POINTS = 0x110000
_LIKELY_EDITS = 32  # RapidFuzz starts with a band this wide, and widens it as needed


def edit_counts(
    texts: pa.Array, references: pa.Array, unit: Unit, folding: Folding = AS_TYPED
) -> tuple[Offsets, Offsets]:
    """Per pair: the edits between them, and the reference's length. Their sums give CER or WER."""
    pairs = [(texts[part], references[part]) for part in slices(len(texts), _PAIRS_AT_ONCE)]
    counted = in_threads(partial(_count, unit, folding), pairs)
    edits, lengths = np.hstack([np.empty((2, 0), np.int64), *counted])
    return edits, lengths


def are_equal(texts: pa.Array, references: pa.Array, folding: Folding) -> Mask:
    """Per pair: whether no word differs under the folding."""
    return np.equal(edit_counts(texts, references, "word", folding)[0], 0)


def edits_between(key: Keys, offsets: Offsets, first: Offsets, second: Offsets) -> Offsets:
    """The edit distance of text first[k] to text second[k]. Texts are runs of tokens' keys."""
    # RapidFuzz is quickest on strings, so each distinct token becomes one character.
    # Beyond 1.1 million distinct tokens, two may share a character, with about that low a chance.
    symbols = to_numpy(to_arrow(key).dictionary_encode().indices) % _CODE_POINTS
    spelled = symbols.tobytes().decode("utf-32-le", "surrogatepass")
    runs = map(slice, offsets[:-1].tolist(), offsets[1:].tolist())
    texts = np.array([spelled[run] for run in runs], object)
    return cpdist(
        texts[first].tolist(),
        texts[second].tolist(),
        scorer=Levenshtein.distance,
        score_hint=_LIKELY_EDITS,
        dtype=np.int64,
    )


def share_of_longer(edits: Offsets, length: Offsets, other_length: Offsets) -> Floats:
    """Edit distance from 0 for equal texts to 1 for texts with nothing in common."""
    return np.divide(edits, np.maximum(np.maximum(length, other_length), 1))


def _count(unit: Unit, folding: Folding, pair: tuple[pa.Array, pa.Array]) -> Offsets:
    tokens = tokenise(pa.concat_arrays([t.cast(pa.large_string()) for t in pair]), unit, folding)
    text, reference = np.arange(2 * len(pair[0])).reshape(2, -1)
    edits = edits_between(tokens.key, tokens.offsets, text, reference)
    return np.stack([edits, np.diff(tokens.offsets)[reference]])
