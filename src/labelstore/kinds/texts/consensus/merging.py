"""The best text that can be pieced together from an item's votes."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from labelstore.arrays import to_arrow, to_numpy
from labelstore.kernels.compiled import kernel
from labelstore.kernels.grouping import offsets_of, ranges
from labelstore.kinds.texts.consensus import markup
from labelstore.kinds.texts.consensus.evidence import WordEvidence
from labelstore.kinds.texts.readings import TIE, ChosenTexts, best_of
from labelstore.kinds.texts.rover import commonest
from labelstore.records import NONE, Codes, Floats, Mask, Offsets

_SPLICE = 1.0  # the cost in log odds of changing votes; it keeps "any one" and "anyone" unmixed


@dataclass(frozen=True)
class Wording:
    """One text for each item of a lattice, and its path through the slots."""

    choice: ChosenTexts
    candidate: Codes
    """Per slot."""
    token: Offsets
    """Per slot that holds a word."""


def as_proposed(evidence: WordEvidence, choice: ChosenTexts) -> Wording:
    lattice, offsets = evidence.lattice, evidence.forms.tokens.offsets
    first_row = len(lattice.shard.item)
    token = np.arange(offsets[first_row], offsets[first_row + len(lattice.shard.items)])
    return Wording(choice, lattice.proposed, token)


def merge(evidence: WordEvidence) -> Wording:
    """If the merged text is empty or breaks the markup, the best whole vote is used instead."""
    lattice, forms, shard = evidence.lattice, evidence.forms, evidence.lattice.shard
    score = evidence.score[lattice.cells]
    # Ties go to the reading with the highest key; the opposite order shows whether there was one.
    nudge = lattice.per_cell(shard.tie_key / 2.0**64 * TIE)
    layout = lattice.cells, lattice.cell_offsets, shard.offsets, lattice.slot_offsets
    candidate = _best_path(score + nudge, *layout, _SPLICE)
    is_split = candidate != _best_path(score - nudge, *layout, _SPLICE)

    is_filled = candidate >= lattice.n_slots
    word = candidate[is_filled]
    form, form_tied = best_of(forms.candidate, len(lattice.slot), forms.score, forms.tie_key)
    is_split[is_filled] |= form_tied[word]
    is_tie = np.bincount(lattice.slot_item, is_split, len(shard.items)) > 0
    token = _as_most_typed(evidence, form[word])
    wording = _worded(evidence, candidate, token, is_tie)
    return _mended(evidence, wording, lattice.per_reading(score))


def _worded(evidence: WordEvidence, candidate: Codes, token: Offsets, is_tie: Mask) -> Wording:
    lattice = evidence.lattice
    offsets = offsets_of(lattice.slot_item[candidate >= lattice.n_slots], len(is_tie))
    return Wording(
        ChosenTexts(evidence.forms.tokens.join(token, offsets), is_tie), candidate, token
    )


def _as_most_typed(evidence: WordEvidence, chosen: Offsets) -> Offsets:
    """For each form, the token that most votes typed, down to the line break before it."""
    forms, shard = evidence.forms, evidence.lattice.shard
    position = np.full(len(forms.example), NONE)
    position[chosen] = np.arange(len(chosen))
    group = position[forms.of_token[: forms.tokens.offsets[len(shard.item)]]]
    token = np.flatnonzero(group != NONE)
    reading = forms.tokens.text[token]
    key, weight = forms.tokens.typed_key[token], evidence.weight[reading]
    return token[commonest(group[token], len(chosen), key, weight, shard.tie_key[reading])]


def _mended(evidence: WordEvidence, wording: Wording, reading_score: Floats) -> Wording:
    lattice, shard, texts = evidence.lattice, evidence.lattice.shard, wording.choice.texts
    is_broken = to_numpy(pc.binary_length(texts)) == 0
    is_typed = shard.per_item(to_numpy(pc.equal(shard.texts, texts.take(to_arrow(shard.item)))))
    has_marks = to_numpy(pc.match_substring_regex(texts, markup.ANY_MARK))
    score = reading_score.copy()
    for item in np.flatnonzero(has_marks & (is_typed == 0)):
        readings = slice(*shard.offsets[item : item + 2])
        left, *typed = markup.unmatched([texts[item].as_py(), *shard.texts[readings].to_pylist()])
        if left and left != typed[np.argmax(score[readings])]:
            is_broken[item] = True
            if not all(typed):
                score[readings][[bool(marks) for marks in typed]] = -np.inf
    if not is_broken.any():
        return wording

    best, tied = best_of(shard.item, len(shard.items), score, shard.tie_key)
    best, offsets = best[is_broken], evidence.forms.tokens.offsets
    candidate = wording.candidate.copy()
    cells = ranges(lattice.cell_offsets[best], np.diff(lattice.cell_offsets)[best])
    candidate[is_broken[lattice.slot_item]] = lattice.cells[cells]
    was_kept = ~is_broken[lattice.slot_item[wording.candidate >= lattice.n_slots]]
    is_kept = ~is_broken[lattice.slot_item[candidate >= lattice.n_slots]]
    token = np.empty(len(is_kept), np.int64)
    token[is_kept] = wording.token[was_kept]
    token[~is_kept] = ranges(offsets[best], np.diff(offsets)[best])
    return _worded(evidence, candidate, token, np.where(is_broken, tied, wording.choice.is_tie))


@kernel
def _best_path(
    score: Floats,
    cells: Codes,
    cell_offsets: Offsets,
    reading_offsets: Offsets,
    slot_offsets: Offsets,
    splice: float,
) -> Codes:
    """Per slot, the candidate on the path through the readings' cells that scores highest.

    A path changes to another reading freely after a slot in which the two agree, else at a cost.
    """
    path = np.empty(slot_offsets[-1], np.int32)
    total, came_from = np.empty(len(cells)), np.empty(len(cells), np.int64)
    for item in range(len(slot_offsets) - 1):
        rows = cell_offsets[reading_offsets[item] : reading_offsets[item + 1]]
        n_slots = slot_offsets[item + 1] - slot_offsets[item]
        last = rows[0] + n_slots - 1
        for at in range(n_slots):
            for row in rows:
                best = 0.0 if at == 0 else -np.inf
                for other in rows[: len(rows) * (at > 0)]:
                    cost = splice * (cells[other + at - 1] != cells[row + at - 1])
                    if total[other + at - 1] - cost > best:
                        best, came_from[row + at] = total[other + at - 1] - cost, other + at - 1
                total[row + at] = best + score[row + at]
                if at == n_slots - 1 and total[row + at] > total[last]:
                    last = row + at
        for slot in range(slot_offsets[item + 1] - 1, slot_offsets[item] - 1, -1):
            path[slot], last = cells[last], came_from[last]
    return path
