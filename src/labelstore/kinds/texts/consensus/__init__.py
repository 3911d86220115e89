"""Consensus on transcriptions: the model behind `auto`, which also rates other methods' texts."""

import numpy as np

from labelstore.kinds.texts.edits import are_equal
from labelstore.kinds.texts.readings import texts_of
from labelstore.kinds.texts.registry import METHODS
from labelstore.kinds.texts.tokens import Folding
from labelstore.records import Codes, Consensus, MethodOptions, Offsets, Votes


def aggregate(method: str, votes: Votes, known: Codes, options: MethodOptions) -> Consensus:
    """Each item's text, and in `tables` the confidence and alternatives of each of its words."""
    return METHODS.load(method).aggregate(votes, known, options)


def right_items(
    method: str, votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets]
) -> Codes:
    """The items of the folds that get their gold text, under the folding, when it is hidden."""
    found = METHODS.load(method).held_out(votes, gold, options, folds)
    folding, answers = Folding.of(options), votes.labels.texts
    return np.concatenate(
        [items[are_equal(texts, texts_of(gold[items], answers), folding)] for items, texts in found]
    )
