"""One model of the votes, which merges them for `auto` and rates the texts of any method."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from labelstore.aggregators.texts.confidence import checked_power, item_confidence, word_stats
from labelstore.aggregators.texts.evidence import weigh
from labelstore.aggregators.texts.lattice import Lattice, lattice_of
from labelstore.aggregators.texts.merging import as_proposed, merge
from labelstore.aggregators.texts.skill import Record, Skill, learn
from labelstore.aggregators.texts.usage import Counts, Usage
from labelstore.arrays import text_scalar, to_arrow
from labelstore.kernels.compiled import in_threads
from labelstore.kernels.edits import edit_counts
from labelstore.kernels.readings import (
    Choice,
    Shard,
    by_item,
    codes_among,
    shards_of,
    spread,
    texts_of,
)
from labelstore.records import NONE, Codes, Consensus, Floats, MethodOptions, Votes


@dataclass(frozen=True)
class _Verdict:
    choice: Choice
    confidence: Floats
    words: pa.Table


def merged(votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    """The model's own texts."""
    shards = shards_of(votes, options)
    return _consensus(votes, known, options, shards, [None] * len(shards), None)


def rated(
    votes: Votes,
    known: Codes,
    options: MethodOptions,
    shards: list[Shard],
    choices: list[Choice],
    weight: Floats,
) -> Consensus:
    """Another method's texts and annotator weights, with the model's confidence in those texts."""
    return _consensus(votes, known, options, shards, list(choices), weight)


def rated_per_shard(
    votes: Votes, known: Codes, options: MethodOptions, choose: Callable[[Shard], Choice]
) -> Consensus:
    """The same, for a method that treats all annotators alike."""
    shards = shards_of(votes, options)
    choices = spread(options, choose, shards)
    return rated(votes, known, options, shards, choices, np.ones(votes.n_annotators))


def rated_labels(votes: Votes, known: Codes, options: MethodOptions, labels: Codes) -> Consensus:
    """The same, for a label of each item that has votes."""
    shards = shards_of(votes, options)
    choices = [
        Choice(texts_of(labels[shard.items], votes.labels.texts), np.zeros(len(shard.items), bool))
        for shard in shards
    ]
    return rated(votes, known, options, shards, choices, np.ones(votes.n_annotators))


def _consensus(
    votes: Votes,
    known: Codes,
    options: MethodOptions,
    shards: list[Shard],
    choices: list[Choice | None],
    weight: Floats | None,
) -> Consensus:
    if not shards:
        nothing = np.full(votes.n_items, NONE, np.int32)
        return Consensus(nothing, nothing * np.nan, nothing != NONE, np.ones(votes.n_annotators))
    jobs = []
    for shard, choice in zip(shards, choices, strict=True):
        answers = texts_of(known[shard.items], votes.labels.texts)
        blank = pa.repeat(text_scalar(""), len(answers))
        jobs.append((shard, choice.texts if choice else blank, answers))
    lattices = spread(options, lattice_of, jobs)
    skill, records = learn(lattices, votes.n_annotators)
    counted = in_threads(partial(_count, skill), zip(lattices, records, strict=True))
    usage = [Counts.merged(list(parts)) for parts in zip(*counted, strict=True)]
    del counted
    verdicts = in_threads(
        partial(_decide, skill, usage), zip(lattices, records, choices, strict=True)
    )

    voted = np.concatenate([shard.items for shard in shards])
    texts = pa.concat_arrays([verdict.choice.texts for verdict in verdicts])
    label = np.full(votes.n_items, NONE, np.int32)
    label[voted], new_texts = codes_among(votes.labels.texts, texts)
    confidence = by_item(votes, shards, (verdict.confidence for verdict in verdicts), np.nan)
    checked = np.flatnonzero(known[voted] != NONE)
    answers = texts_of(known[voted[checked]], votes.labels.texts)
    edits, _ = edit_counts(texts.take(to_arrow(checked)), answers, "word", shards[0].folding)
    return Consensus(
        label=label,
        confidence=confidence ** checked_power(confidence[voted[checked]], edits == 0),
        is_tie=by_item(votes, shards, (verdict.choice.is_tie for verdict in verdicts), False),
        weight=skill.annotator_weights() if weight is None else weight,
        new_texts=new_texts,
        tables={"word_stats": pa.concat_tables(verdict.words for verdict in verdicts)},
    )


def _count(skill: Skill, state: tuple[Lattice, Record]) -> list[Counts]:
    lattice, record = state
    return Usage(lattice, lattice.support(skill.weights(lattice, record))).counts()


def _decide(
    skill: Skill, usage: list[Counts], state: tuple[Lattice, Record, Choice | None]
) -> _Verdict:
    lattice, record, choice = state
    weight = skill.weights(lattice, record)
    elsewhere = Usage(lattice, lattice.support(weight)).log_odds(usage)
    evidence = weigh(lattice, skill, weight, elsewhere)
    wording = as_proposed(evidence, choice) if choice else merge(evidence)
    return _Verdict(
        wording.choice, item_confidence(evidence, wording), word_stats(evidence, wording)
    )
