"""How likely a wording is to be right: as a whole, and word by word with the alternatives."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import table, text_scalar, to_arrow, to_strings
from labelstore.kernels.grouping import offsets_of
from labelstore.kinds.texts.consensus.evidence import WordEvidence
from labelstore.kinds.texts.consensus.merging import Wording
from labelstore.kinds.texts.tokens import concatenate
from labelstore.records import NONE, Floats, Mask, Offsets

_MOST_ALTERNATIVES = 5
_IN_A_RUN = 0.3
_POWER_PRIOR = 0.5  # the prior standard deviation of the log of `checked_power`


def item_confidence(evidence: WordEvidence, wording: Wording) -> Floats:
    """The product of the slots' probabilities. Errors cluster, so a disputed run is discounted."""
    lattice, forms, candidate = evidence.lattice, evidence.forms, wording.candidate
    is_filled = candidate >= lattice.n_slots
    probability = evidence.probability[candidate]
    probability[is_filled] = forms.probability[forms.of_token[wording.token]]
    # Ignore slots in which only the gold text has a word, or gold would leak into the result.
    is_voted = lattice.per_slot(lattice.votes * lattice.is_word) > 0
    counted = np.flatnonzero(is_filled | is_voted)
    doubt, item = -np.log(np.maximum(probability[counted], 1e-30)), lattice.slot_item[counted]
    is_disputed = lattice.per_slot(lattice.votes > 0)[counted] > 1
    goes_on = is_disputed[1:] & is_disputed[:-1] & (item[1:] == item[:-1])
    runs = np.flatnonzero(np.append(True, ~goes_on))
    worst, total = np.maximum.reduceat(doubt, runs), np.add.reduceat(doubt, runs)
    return np.exp(-np.bincount(item[runs], worst + _IN_A_RUN * (total - worst)))


def checked_power(confidence: Floats, is_right: Mask) -> float:
    """The exponent that best calibrates the confidences on the gold items."""
    log_power = np.linspace(-3, 3, 121)
    levels, level = np.unique(
        np.round(np.log(-np.log(confidence.clip(1e-9, 0.999))), 1), return_inverse=True
    )
    right, wrong = (np.bincount(level, outcome, len(levels)) for outcome in (is_right, ~is_right))
    log_p = -np.exp(log_power[:, None] + levels)
    fit = log_p @ right + np.log(-np.expm1(log_p)) @ wrong - (log_power / _POWER_PRIOR) ** 2 / 2
    return float(np.exp(log_power[np.argmax(fit)]))


def word_stats(evidence: WordEvidence, wording: Wording) -> pa.Table:
    """A row for each word of the wording; `position` counts from 1."""
    lattice, forms = evidence.lattice, evidence.forms
    slot = np.flatnonzero(wording.candidate >= lattice.n_slots)
    item, chosen = lattice.slot_item[slot], forms.of_token[wording.token]
    row_of_slot = np.full(lattice.n_slots, NONE)
    row_of_slot[slot] = np.arange(len(slot))

    is_rival = (forms.score > -np.inf) & (row_of_slot[lattice.slot[forms.candidate]] != NONE)
    is_rival[chosen] = False
    rival, gap = np.flatnonzero(is_rival), slot[lattice.votes[slot] > 0]
    words = pc.utf8_trim_whitespace(
        forms.tokens.strings(np.concatenate([wording.token, forms.example[rival]]))
    )
    alternatives = _as_json(
        len(slot),
        row=row_of_slot[np.concatenate([lattice.slot[forms.candidate[rival]], gap])],
        words=pa.concat_arrays([words[len(slot) :], pa.repeat(text_scalar(""), len(gap))]),
        probability=np.concatenate([forms.probability[rival], evidence.probability[gap]]),
    )
    position = np.arange(len(slot)) - offsets_of(item, len(lattice.is_known))[item] + 1
    return table(
        item=lattice.shard.items[item],
        position=position.astype(np.int32),
        word=words[: len(slot)],
        confidence=forms.probability[chosen],
        alternatives=alternatives,
    )


def _as_json(n_rows: int, row: Offsets, words: pa.Array, probability: Floats) -> pa.Array:
    """Per row: a JSON array of its likeliest words."""
    order = np.lexsort((-probability, row))
    rank = np.arange(len(row)) - offsets_of(row, n_rows)[row[order]]
    order, rank = order[rank < _MOST_ALTERNATIVES], rank[rank < _MOST_ALTERNATIVES]
    words = words.take(to_arrow(order))
    is_awkward = pc.match_substring_regex(words, r'["\\\x00-\x1f]')
    escaped = [
        json.dumps(w, ensure_ascii=False)[1:-1] for w in words.filter(is_awkward).to_pylist()
    ]
    entries = pc.binary_join_element_wise(
        to_strings(['{"word":"', ',{"word":"']).take(to_arrow(np.minimum(rank, 1))),
        pc.replace_with_mask(words, is_awkward, to_strings(escaped)),
        text_scalar('","confidence":'),
        to_arrow(probability[order].round(4)).cast(pa.large_string()),
        text_scalar("}"),
        text_scalar(""),
    )
    listed = concatenate(entries, offsets_of(row[order], n_rows))
    return pc.binary_join_element_wise(text_scalar("["), listed, text_scalar("]"), text_scalar(""))
