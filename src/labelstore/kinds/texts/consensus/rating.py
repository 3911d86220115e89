"""Each item's text with its confidence: the model's own texts, or those of another method."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_arrow
from labelstore.kernels.compiled import in_threads
from labelstore.kinds.texts.consensus.confidence import checked_power, item_confidence, word_stats
from labelstore.kinds.texts.consensus.lattice import Lattice
from labelstore.kinds.texts.consensus.merging import as_proposed, merge
from labelstore.kinds.texts.consensus.model import WordModel, lattices_of
from labelstore.kinds.texts.edits import are_equal
from labelstore.kinds.texts.readings import (
    ChosenTexts,
    TextShard,
    by_item,
    codes_among,
    shards_of,
    texts_of,
)
from labelstore.kinds.texts.tokens import Folding
from labelstore.records import NONE, Codes, Consensus, Floats, MethodOptions, Offsets, Votes


def merged(votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    """The model's own texts."""
    return rated(votes, known, options, shards_of(votes, options), None)


def rated_labels(votes: Votes, known: Codes, options: MethodOptions, labels: Codes) -> Consensus:
    """The model's confidence in a label of each item that has votes."""
    shards = shards_of(votes, options)
    choices = [
        ChosenTexts(
            texts_of(labels[shard.items], votes.labels.texts), np.zeros(len(shard.items), bool)
        )
        for shard in shards
    ]
    return rated(votes, known, options, shards, choices)


def rated(
    votes: Votes,
    known: Codes,
    options: MethodOptions,
    shards: list[TextShard],
    choices: list[ChosenTexts] | None,
) -> Consensus:
    """The model's confidence in a method's `choices`, or in its own texts if those are None."""
    label, equal_weight = np.full(votes.n_items, NONE, np.int32), np.ones(votes.n_annotators)
    if not shards:
        return Consensus(label, label * np.nan, label != NONE, equal_weight)
    model = WordModel.fit(lattices_of(votes, known, options, shards, choices), votes.n_annotators)

    def rate(number: int) -> tuple[ChosenTexts, Floats, pa.Table]:
        evidence = model.evidence(number)
        wording = as_proposed(evidence, choices[number]) if choices else merge(evidence)
        return wording.choice, item_confidence(evidence, wording), word_stats(evidence, wording)

    chosen, confidences, words = zip(*in_threads(rate, range(len(shards))), strict=True)
    voted = np.concatenate([shard.items for shard in shards])
    texts = pa.concat_arrays([choice.texts for choice in chosen])
    label[voted], new_texts = codes_among(votes.labels.texts, texts)
    confidence = by_item(votes, shards, confidences, np.nan)
    checked = np.flatnonzero(known[voted] != NONE)
    answers = texts_of(known[voted[checked]], votes.labels.texts)
    is_right = are_equal(texts.take(to_arrow(checked)), answers, Folding.of(options))
    return Consensus(
        label=label,
        confidence=confidence ** checked_power(confidence[voted[checked]], is_right),
        is_tie=by_item(votes, shards, (choice.is_tie for choice in chosen), False),
        weight=equal_weight if choices else model.skill.annotator_weights(),
        new_texts=new_texts,
        tables={"word_stats": pa.concat_tables(words)},
    )


def merged_held_out(
    votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets]
) -> Iterator[tuple[Codes, pa.Array]]:
    """Items of the folds and their texts, by a model that sees only the other folds' gold.

    It equals `merged` with that fold's gold hidden, but aligns the other items only once.
    """

    def aligned(items: Offsets, known: Codes) -> list[Lattice]:
        shards = shards_of(votes.select(np.isin(votes.item, items)), options)
        return lattices_of(votes, known, options, shards)

    rest = aligned(np.flatnonzero(gold == NONE), gold)
    with_gold = [aligned(fold, gold) for fold in folds]
    for number, fold in enumerate(folds):
        hidden = aligned(fold, np.full_like(gold, NONE))
        others = chain(rest, *with_gold[:number], *with_gold[number + 1 :])
        model = WordModel.fit([*hidden, *others], votes.n_annotators)
        for at, lattice in enumerate(hidden):
            yield lattice.shard.items, merge(model.evidence(at)).choice.texts
