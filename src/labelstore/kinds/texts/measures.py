"""Agreement on transcriptions. Distances are edits per character of the longer text."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelstore.arrays import table, to_arrow
from labelstore.kernels.grouping import distinct, ratio, totals
from labelstore.kinds.texts.edits import are_equal, edits_between, share_of_longer
from labelstore.kinds.texts.panels import Panel, panel_of
from labelstore.kinds.texts.readings import TextShard, by_item, shards_of, spread
from labelstore.kinds.texts.rover import rover
from labelstore.kinds.texts.tokens import Folding, Tokens, byte_lengths, tokenise
from labelstore.measures.alpha import Disagreement
from labelstore.measures.annotators import annotator_columns, per_annotator
from labelstore.measures.scored import Scored, Scores, groups_of
from labelstore.measures.summary import task_stats
from labelstore.records import (
    NONE,
    Codes,
    Floats,
    Labels,
    Mask,
    Measures,
    MethodOptions,
    Offsets,
    Votes,
)

TRAIN, VAL, TEST = range(3)

_NEARLY_EQUAL = 0.05
_CHANCE_STEPS = 1e8  # spent on comparing texts of different items; a pair takes length² steps
_FEWEST_PAIRS, _MOST_PAIRS = 200, 500_000


def measure(votes: Votes, everyone: Votes, gold: Codes, options: MethodOptions) -> Measures:
    """Statistics of people's `votes`; `everyone` adds the machines'."""
    shards = shards_of(votes, options)
    parts = spread(options, _compare, shards)
    agreement, entropy = (by_item(votes, shards, (p[n] for p in parts), np.nan) for n in (0, 1))
    agreement_all = agreement_of(everyone, options) if len(everyone) > len(votes) else agreement
    against_others = np.hstack([np.empty((5, 0)), *(part[2] for part in parts)])
    distance, character_edits, characters, word_edits, words = against_others
    size, folding = np.diff(votes.offsets), Folding.of(options)
    paired = size > 1
    pool = votes.label[paired[votes.item]]
    to_pool = _chance_distance(pool, pool, votes.labels, folding)[votes.label]
    disagreement = Disagreement(
        size[paired],
        within=totals(votes.item, votes.n_items, distance)[paired],
        to_pool=totals(votes.item, votes.n_items, to_pool)[paired],
    )
    pair_distance = disagreement.within / (size * (size - 1))[paired]

    def scores(scored: Scored) -> Scores:
        given, sums, by_chance = scored.votes, against_others, to_pool
        if not scored.own:
            sums = _against_people(scored, options)
            by_chance = _chance_distance(given.label, pool, votes.labels, folding)[given.label]
        mean_distance = sums[0] / np.maximum(scored.n_others, 1)[given.item]
        errors = [per_annotator(given, row) for row in sums[1:]]
        return Scores(
            scored,
            agreement=(1 - mean_distance) * scored.compared,
            chance=1 - by_chance,
            is_right=_matches(given, gold, folding),
            columns={"cer": ratio(*errors[:2]), "wer": ratio(*errors[2:])},
        )

    annotators = annotator_columns(gold, *map(scores, groups_of(votes, everyone)))
    return Measures(
        agreement=agreement,
        agreement_all=agreement_all,
        entropy=entropy,
        tables={
            "nda_counts": table(
                item=_joined((shard.items[shard.item] for shard in shards), np.int32),
                label=_joined((shard.label for shard in shards), np.int32),
                votes=_joined((shard.count for shard in shards), np.int32),
            ),
            "annotator_stats": table(**annotators),
            "task_stats": task_stats(
                votes,
                disagreement,
                raw_agreement=1 - ratio(pair_distance.sum(), len(pair_distance)),
                cer=ratio(character_edits.sum(), characters.sum()),
                wer=ratio(word_edits.sum(), words.sum()),
            ),
        },
    )


def agreement_of(votes: Votes, options: MethodOptions) -> Floats:
    """Per item: 1 minus the votes' mean distance to their character ROVER."""
    shards = shards_of(votes, options)
    return by_item(votes, shards, spread(options, _agreement, shards), np.nan)


def agreement_split(votes: Votes, options: MethodOptions) -> NDArray[np.int8]:
    """Per item, TRAIN, VAL or TEST from people's votes, by the rule of Tarride et al. (2023).

    Two or more votes that are all equal make a test item, and all within 5% a validation item.
    """
    shards = shards_of(votes, options)
    widest = by_item(votes, shards, spread(options, _widest_distance, shards), 1.0)
    widest[np.diff(votes.offsets) < 2] = 1
    return np.select([widest == 0, widest < _NEARLY_EQUAL], [TEST, VAL], TRAIN).astype(np.int8)


def _joined(parts: Iterable[NDArray[Any]], dtype: type) -> NDArray[Any]:
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype)


def _compare(shard: TextShard) -> tuple[Floats, Floats, Floats]:
    characters = shard.tokens("character")
    return *_against_rover(shard, characters), _against_others(shard, characters, own=1)


def _compare_machines(shard: TextShard) -> Floats:
    return _against_others(shard, shard.tokens("character"), own=0)


def _agreement(shard: TextShard) -> Floats:
    return _against_rover(shard, shard.tokens("character"))[0]


def _against_rover(shard: TextShard, tokens: Tokens) -> tuple[Floats, Floats]:
    """Per item: the agreement, and the entropy."""
    alignment, majority = rover(shard, tokens)
    key = np.append(tokens.key, tokens.key[alignment.example[majority.winners]])
    offsets = np.append(tokens.offsets[:-1], len(tokens) + majority.offsets)
    edits = edits_between(key, offsets, np.arange(len(shard.item)), len(shard.item) + shard.item)
    lengths = np.diff(tokens.offsets), np.diff(majority.offsets)[shard.item]
    distance = shard.per_item(shard.count * share_of_longer(edits, *lengths))
    return 1 - ratio(distance, shard.size * (shard.size > 1)), majority.entropy


def _against_people(machines: Scored, options: MethodOptions) -> Floats:
    """The rows of `_against_others` for machines' votes; 0 where no person voted."""
    theirs, people = machines.votes.select(machines.compared), machines.people
    people = people.select((np.diff(theirs.offsets) > 0)[people.item])
    order = np.argsort(np.append(people.item, theirs.item), kind="stable")
    both = replace(
        people,
        item=np.append(people.item, theirs.item)[order],
        annotator=np.append(people.annotator, theirs.annotator)[order],
        label=np.append(people.label, theirs.label)[order],
    )
    is_machine = np.append(per_annotator(theirs) > 0, False)
    # A text that only machines gave counts 0 times, so nothing is compared with it.
    shards = [
        replace(s, count=np.bincount(s.reading, ~is_machine[s.annotator]).astype(np.int64))
        for s in shards_of(both, options)
    ]
    rows = np.hstack([np.empty((5, 0)), *spread(options, _compare_machines, shards)])
    sums = np.zeros((5, len(machines.votes)))
    sums[:, machines.compared] = rows[:, is_machine[both.annotator]]
    return sums


def _against_others(shard: TextShard, characters: Tokens, own: int) -> Floats:
    """Five rows, per vote: its summed distance to the others; the terms of its CER and its WER.

    `own` is 1 for votes that are in the shard's counts, and 0 for those that are not.
    """
    panel, words = panel_of(shard), shard.tokens("word")
    edits = panel.edits(characters)
    rows = [
        panel.total(_distances(panel, characters, edits)),
        *_errors(shard, panel, characters, edits, own),
        *_errors(shard, panel, words, panel.edits(words), own),
    ]
    return np.stack(rows)[:, shard.reading]


def _widest_distance(shard: TextShard) -> Floats:
    panel, tokens = panel_of(shard), shard.tokens("character")
    widest = np.zeros(len(shard.items))
    np.maximum.at(widest, shard.item[panel.reading], _distances(panel, tokens, panel.edits(tokens)))
    return widest


def _distances(panel: Panel, tokens: Tokens, edits: Offsets) -> Floats:
    length = np.diff(tokens.offsets)
    return share_of_longer(edits, length[panel.reading], length[panel.other])


def _errors(
    shard: TextShard, panel: Panel, tokens: Tokens, edits: Offsets, own: int
) -> tuple[Floats, Floats]:
    """Per reading: its edits to the medoid of the item's other votes, and that text's length.

    Tied medoids are averaged. A lone vote has 0 of both.
    """
    remaining = shard.count[panel.other] - own * (panel.reading == panel.other)
    remoteness = np.where(remaining > 0, panel.total(edits)[panel.other] - own * edits, np.inf)
    least = np.full(len(shard.count), np.inf)
    np.minimum.at(least, panel.reading, remoteness)
    medoids = remaining * (remoteness == least[panel.reading])
    n_medoids = np.maximum(np.bincount(panel.reading, medoids), 1)
    length = np.diff(tokens.offsets)[panel.other]
    return (
        np.bincount(panel.reading, medoids * edits) / n_medoids,
        np.bincount(panel.reading, medoids * length) / n_medoids,
    )


def _chance_distance(wanted: Codes, pool: Codes, space: Labels, folding: Folding) -> Floats:
    """Per label: its mean distance to the labels in the pool. Only `wanted` ones are valid.

    If comparing every pair would take too long, all get the mean over random pairs of the pool.
    """
    if not len(pool):
        return np.zeros(len(space))
    labels, count = np.unique(pool, return_counts=True)
    steps = np.mean(byte_lengths(space.texts)[labels] ** 2.0)
    n_pairs = int(np.clip(_CHANCE_STEPS / steps, _FEWEST_PAIRS, _MOST_PAIRS))
    asked = distinct(wanted)
    exact = len(asked) * len(labels) <= n_pairs
    if exact:
        pairs = np.append(asked.repeat(len(labels)), np.tile(labels, len(asked)))
    else:
        by_text = np.argsort(space.keys[labels])
        share = count[by_text] / len(pool)
        pairs = np.random.default_rng(0).choice(labels[by_text], 2 * n_pairs, p=share)
    compared, position = np.unique(pairs, return_inverse=True)
    first, second = position.reshape(2, -1)
    tokens = tokenise(space.texts.take(to_arrow(compared)), "character", folding)
    length = np.diff(tokens.offsets)
    edits = edits_between(tokens.key, tokens.offsets, first, second)
    distance = share_of_longer(edits, length[first], length[second])
    if not exact:
        return np.full(len(space), distance.mean())
    to_pool = np.zeros(len(space))
    to_pool[asked] = np.average(distance.reshape(len(asked), -1), axis=1, weights=count)
    return to_pool


def _matches(votes: Votes, gold: Codes, folding: Folding) -> Mask:
    """Per vote: whether it equals its item's gold answer under the folding."""
    scored = np.flatnonzero((gold != NONE)[votes.item])
    given, right = (
        votes.labels.texts.take(to_arrow(codes[scored]))
        for codes in (votes.label, gold[votes.item])
    )
    matches = np.zeros(len(votes), bool)
    matches[scored] = are_equal(given, right, folding)
    return matches
