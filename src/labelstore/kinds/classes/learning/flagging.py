"""Suspicion, assisted labels and flags for a task with classes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from labelstore.kernels.coding import Coded
from labelstore.kernels.grouping import distinct, rows_of
from labelstore.kernels.tally import TIE
from labelstore.kinds.classes.learning.encoding import LabelEncoding, VoteModel
from labelstore.kinds.classes.learning.training import aligned
from labelstore.models import assisted
from labelstore.models.answers import as_questions
from labelstore.protocols.learning import (
    ENSEMBLE,
    NOT_SCORED,
    TRAINED_ON,
    Assessed,
    Predicted,
    TaskData,
    first_reason,
)
from labelstore.records import NONE, SPLITS, Codes, Floats, Mask

if TYPE_CHECKING:
    from labelstore.settings import TaskSettings

_CLEAR_MAJORITY = 0.6
"""With no class at this share, the entropy of an item's votes is above 0.67."""
_LEAST_DOUBT = 1 / 3
_FEWEST_EXAMPLES = 5
_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class _Checks:
    """The items that models have checked, and the result."""

    items: Codes
    posterior: Floats
    """Of those items, from votes and models."""
    unchecked: Coded
    """For every item of the task: why it was not checked, or NONE."""


class _ItemScores(NamedTuple):
    """Per item. Suspicion and doubt are NaN without a label."""

    answers: Codes
    confidence: Floats
    suspicion: Floats
    differs: Mask
    doubt: Floats
    """The suspicion of the label's least certain answer. A large set is seldom sure as a whole."""
    doubt_from_votes: Floats
    """`doubt` from the votes alone."""


def needs_probabilities(models: Collection[str], settings: TaskSettings) -> set[str]:
    own, attached = _checking_models(models)
    return {*own, *attached} if settings.flag_method == "auto" else {*own, *attached, ENSEMBLE}


def _checking_models(models: Collection[str]) -> tuple[list[str], list[str]]:
    """The models whose probabilities check labels: our own, and the attached ones."""
    # cxe and kld learnt the crowd's mistakes too, and would be rewarded for repeating them.
    own = ["assisted"] if "assisted" in models else [n for n in ("cxe", "kld") if n in models]
    return own, sorted(set(models) - {"cxe", "kld", "assisted", ENSEMBLE})


def assess(data: TaskData, models: dict[str, Predicted], settings: TaskSettings) -> Assessed:
    encoding = LabelEncoding(data)
    for model in models.values():
        if model.probabilities is not None:
            encoding.fill_missing(model.probabilities)
    vote_model, n_items = VoteModel(encoding), data.votes.n_items
    checks = _checks(models, encoding, vote_model)
    n_parts = max(n_items * encoding.n_classes // _CELLS_AT_ONCE, 1)
    parts = [
        _item_scores(items, encoding, vote_model, checks)
        for items in np.array_split(np.arange(n_items, dtype=np.int32), n_parts)
    ]
    scored = _ItemScores(*map(np.concatenate, zip(*parts, strict=True)))
    answers, confidence, suspicion = scored.answers, scored.confidence, scored.suspicion

    labelled, has_model = data.consensus != NONE, checks.unchecked.codes == NONE
    doubted = scored.doubt >= settings.min_suspicion
    divided = _divided(encoding, scored.doubt_from_votes, settings.many_votes)
    suspect, ambiguous = doubted & scored.differs, doubted | divided
    if settings.flag_method != "auto" and (has_model & labelled).any():
        from labelstore.kinds.classes.learning import by_cleanlab

        items = np.flatnonzero(has_model & labelled).astype(np.int32)
        issues = by_cleanlab.find_issues(settings.flag_method, items, models[ENSEMBLE], encoding)
        suspicion[items], answers[items], confidence[items], suspect[items] = issues
        ambiguous[items] = divided[items]

    label, informed = encoding.labels_of(answers), labelled | has_model
    worth = data.vote_value(1 - confidence, has_model)
    unrated = data.has_only_unrated_vote & ~has_model
    suspect, ambiguous = suspect & ~unrated, ambiguous & ~unrated
    suspicion[unrated] = confidence[unrated] = np.nan
    return Assessed(
        suspicion,
        replace(label, codes=np.where(informed, label.codes, NONE)),
        np.where(informed, confidence, np.nan),
        worth,
        checks.unchecked,
        first_reason({"suspect": suspect, "ambiguous": ambiguous & labelled}),
    )


def _item_scores(
    items: Codes, encoding: LabelEncoding, vote_model: VoteModel, checks: _Checks
) -> _ItemScores:
    label = encoding.data.consensus[items]
    labelled, given = label != NONE, encoding.answers(np.maximum(label, 0))
    posterior, checked = vote_model.alone(items), checks.unchecked.codes[items] == NONE
    doubt_from_votes = encoding.doubt(posterior, given)
    if checked.any():
        posterior[checked] = checks.posterior[rows_of(items[checked], checks.items)]

    answers = encoding.likeliest(posterior, items)
    confidence, right = (encoding.chance(posterior, each) for each in (answers, given))
    differs = ~labelled | (confidence > right + TIE)
    return _ItemScores(
        np.where(differs[:, None], answers, given),
        confidence,
        np.where(labelled, 1 - right, np.nan),
        differs,
        np.where(labelled, encoding.doubt(posterior, given), np.nan),
        doubt_from_votes,
    )


def _checks(
    models: dict[str, Predicted], encoding: LabelEncoding, vote_model: VoteModel
) -> _Checks:
    data = encoding.data
    is_scored, out_of_fold, is_rare = np.zeros((3, data.votes.n_items), bool)
    if not models:
        return _Checks(np.empty(0, np.int32), np.empty(0), first_reason({NOT_SCORED: ~is_scored}))
    own, outside = ([models[name] for name in names] for names in _checking_models(models))
    items, outputs = aligned(own + outside)
    ensemble = models[ENSEMBLE]
    is_scored[ensemble.item], out_of_fold[ensemble.item] = True, ensemble.out_of_fold

    known_classes = np.zeros(encoding.n_classes, bool)
    if own:
        known_classes = _learnt_classes(own[0], encoding)
    for each in outside:
        known_classes |= np.any(each.probabilities, axis=0)
    labelled = items[(data.consensus[items] != NONE) & out_of_fold[items]]
    labels, place = np.unique(data.consensus[labelled], return_inverse=True)
    is_rare[labelled] = (encoding.classes_in(labels) @ ~known_classes)[place] > 0
    unchecked = first_reason(
        {NOT_SCORED: ~is_scored, TRAINED_ON: ~out_of_fold, "its class is too rare": is_rare}
    )

    usable = unchecked.codes[items] == NONE
    items = items[usable]
    asked = [as_questions(each[usable], encoding.multilabel) for each in outputs]
    fit_on = (data.consensus[items] != NONE) & (data.split[items] != SPLITS.index("test"))
    alone = vote_model.alone(items)
    posterior = assisted.posterior(vote_model.evidence(items), alone, asked, np.flatnonzero(fit_on))
    if not known_classes.all():
        posterior = _left_to_votes(~known_classes, posterior, alone, encoding)
    return _Checks(items, posterior, unchecked)


def _left_to_votes(
    classes: Mask, posterior: Floats, votes: Floats, encoding: LabelEncoding
) -> Floats:
    """No model knows these classes, so they keep the probability that the votes give them."""
    if encoding.multilabel:
        return np.where(classes[:, None], votes, posterior)
    others = posterior * ~classes
    others *= (votes @ ~classes / np.maximum(others.sum(axis=2), 1e-30))[..., None]
    return np.where(classes, votes, others)


def _learnt_classes(model: Predicted, encoding: LabelEncoding) -> Mask:
    """The classes with enough examples in `train`, except those added since the training."""
    assert model.probabilities is not None
    train = encoding.data.train
    rows = rows_of(train.item, model.item)
    labels, counts = np.unique(train.label[rows != NONE], return_counts=True)
    examples = counts @ encoding.classes_in(labels)
    expected = model.probabilities[distinct(rows[rows != NONE])].sum(axis=0)
    learnt: Mask = (examples >= _FEWEST_EXAMPLES) & (expected >= 1)
    return learnt


def _divided(encoding: LabelEncoding, doubt_from_votes: Floats, many_votes: int) -> Mask:
    """Ties, and items that have many votes and still no clear majority."""
    data = encoding.data
    many = np.diff(data.votes.offsets) >= many_votes
    spread = data.agreement < _CLEAR_MAJORITY - TIE
    return data.is_tie | (many & spread & (doubt_from_votes >= _LEAST_DOUBT))
