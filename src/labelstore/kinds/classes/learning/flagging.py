"""Suspicion, assisted labels and flags for a task with classes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from labelstore.arrays import to_strings
from labelstore.kernels.coding import Coded
from labelstore.kernels.grouping import distinct, rows_of
from labelstore.kernels.tally import TIE
from labelstore.kinds.classes.learning.questions import Questions, Voters
from labelstore.kinds.classes.learning.training import aligned
from labelstore.measures.worth import worth_of_a_vote
from labelstore.models import assisted
from labelstore.models.answers import as_questions
from labelstore.protocols.learning import ENSEMBLE, Assessed, Material, Predicted, judges
from labelstore.records import NONE, SPLITS, Codes, Floats, Mask

if TYPE_CHECKING:
    from labelstore.settings import TaskSettings

_CLEAR_MAJORITY = 0.6
"""With no class at this share, the entropy of an item's votes is above 0.67."""
_UNSETTLED = 1 / 3
_FEWEST_EXAMPLES = 5
_CELLS_AT_ONCE = 2**22
_UNCHECKED = ("no model has scored it", "its models were trained on it", "its class is too rare")


@dataclass(frozen=True)
class _Checks:
    """What the models have to say."""

    items: Codes
    posterior: Floats
    """Of those items, from votes and models."""
    unchecked: Codes
    """For every item: an index into _UNCHECKED, or NONE."""


class _Judged(NamedTuple):
    """Per item. Suspicion and doubt are NaN without a label."""

    answers: Codes
    confidence: Floats
    suspicion: Floats
    differs: Mask
    doubt: Floats
    """The suspicion of the label's weakest answer: a set of many is seldom sure as a whole."""
    voters_doubt: Floats
    """The same from the votes alone."""


def assess(material: Material, models: dict[str, Predicted], settings: TaskSettings) -> Assessed:
    questions = Questions(material)
    voters, n_items = Voters(questions), material.votes.n_items
    checks = _checks(models, questions, voters)
    n_parts = max(n_items * questions.n_classes // _CELLS_AT_ONCE, 1)
    parts = [
        _judged(items, questions, voters, checks)
        for items in np.array_split(np.arange(n_items, dtype=np.int32), n_parts)
    ]
    judged = _Judged(*map(np.concatenate, zip(*parts, strict=True)))
    answers, confidence, suspicion = judged.answers, judged.confidence, judged.suspicion

    labelled, has_model = material.consensus != NONE, checks.unchecked == NONE
    doubted = judged.doubt >= settings.min_suspicion
    divided = _divided(questions, judged.voters_doubt, settings.many_votes)
    suspect, ambiguous = doubted & judged.differs, doubted | divided
    if settings.flag_method != "auto" and (has_model & labelled).any():
        from labelstore.kinds.classes.learning import by_cleanlab

        items = np.flatnonzero(has_model & labelled).astype(np.int32)
        verdict = by_cleanlab.judge(settings.flag_method, items, models[ENSEMBLE], questions)
        suspicion[items], answers[items], confidence[items], suspect[items] = verdict
        ambiguous[items] = divided[items]

    label, informed = questions.spelled(answers), labelled | has_model
    worth = worth_of_a_vote(material, 1 - confidence, has_model)
    untold = material.is_untold & ~has_model
    suspect, ambiguous = suspect & ~untold, ambiguous & ~untold
    suspicion[untold] = confidence[untold] = np.nan
    reason = np.select([suspect, ambiguous & labelled], [0, 1], NONE).astype(np.int32)
    return Assessed(
        suspicion,
        replace(label, codes=np.where(informed, label.codes, NONE)),
        np.where(informed, confidence, np.nan),
        worth,
        Coded(checks.unchecked, to_strings(_UNCHECKED)),
        Coded(reason, to_strings(["suspect", "ambiguous"])),
    )


def _judged(items: Codes, questions: Questions, voters: Voters, checks: _Checks) -> _Judged:
    label = questions.material.consensus[items]
    labelled, given = label != NONE, questions.answers(np.maximum(label, 0))
    posterior, checked = voters.alone(items), checks.unchecked[items] == NONE
    voters_doubt = questions.doubt(posterior, given)
    if checked.any():
        posterior[checked] = checks.posterior[rows_of(items[checked], checks.items)]

    answers = questions.likeliest(posterior, items)
    confidence, right = (questions.chance(posterior, each) for each in (answers, given))
    differs = ~labelled | (confidence > right + TIE)
    return _Judged(
        np.where(differs[:, None], answers, given),
        confidence,
        np.where(labelled, 1 - right, np.nan),
        differs,
        np.where(labelled, questions.doubt(posterior, given), np.nan),
        voters_doubt,
    )


def _checks(models: dict[str, Predicted], questions: Questions, voters: Voters) -> _Checks:
    material = questions.material
    unchecked = np.zeros(material.votes.n_items, np.int32)
    if not models:
        return _Checks(np.empty(0, np.int32), np.empty(0), unchecked)
    own, outside = ([models[name] for name in names] for names in judges(models))
    items, outputs = aligned(own + outside)
    ensemble = models[ENSEMBLE]
    unchecked[ensemble.item] = np.where(ensemble.out_of_fold, NONE, 1)

    known_classes = np.zeros(questions.n_classes, bool)
    if own:
        known_classes = _learnt_classes(own[0], questions)
    for each in outside:
        known_classes |= np.any(each.probabilities, axis=0)
    labelled = items[(material.consensus[items] != NONE) & (unchecked[items] == NONE)]
    labels, place = np.unique(material.consensus[labelled], return_inverse=True)
    unchecked[labelled[(questions.classes_in(labels) @ ~known_classes)[place] > 0]] = 2

    usable = unchecked[items] == NONE
    items = items[usable]
    asked = [as_questions(each[usable], questions.multilabel) for each in outputs]
    fit_on = (material.consensus[items] != NONE) & (material.split[items] != SPLITS.index("test"))
    alone = voters.alone(items)
    posterior = assisted.posterior(voters.evidence(items), alone, asked, np.flatnonzero(fit_on))
    if not known_classes.all():
        posterior = _left_to_votes(~known_classes, posterior, alone, questions)
    return _Checks(items, posterior, unchecked)


def _left_to_votes(classes: Mask, posterior: Floats, votes: Floats, questions: Questions) -> Floats:
    """No model knows these classes, so they keep the probability that the votes give them."""
    if questions.multilabel:
        return np.where(classes[:, None], votes, posterior)
    others = posterior * ~classes
    others *= (votes @ ~classes / np.maximum(others.sum(axis=2), 1e-30))[..., None]
    return np.where(classes, votes, others)


def _learnt_classes(model: Predicted, questions: Questions) -> Mask:
    """Those with enough examples in `train`, unless they came after the model was trained."""
    assert model.probabilities is not None
    train = questions.material.train
    rows = rows_of(train.item, model.item)
    labels, counts = np.unique(train.label[rows != NONE], return_counts=True)
    examples = counts @ questions.classes_in(labels)
    expected = model.probabilities[distinct(rows[rows != NONE])].sum(axis=0)
    learnt: Mask = (examples >= _FEWEST_EXAMPLES) & (expected >= 1)
    return learnt


def _divided(questions: Questions, voters_doubt: Floats, many_votes: int) -> Mask:
    """Ties, and items that many votes have not settled."""
    material = questions.material
    many = np.diff(material.votes.offsets) >= many_votes
    spread = material.agreement < _CLEAR_MAJORITY - TIE
    return material.is_tie | (many & spread & (voters_doubt >= _UNSETTLED))
