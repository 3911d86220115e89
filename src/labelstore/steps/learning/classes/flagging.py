"""Suspicion, assisted labels and flags for a task with classes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from labelstore.arrays import to_strings
from labelstore.kernels.coding import Coded
from labelstore.kernels.tally import TIE
from labelstore.models import assisted
from labelstore.records import NONE, SPLITS, Codes, Floats, Mask
from labelstore.steps.learning.classes.learner import rows_of
from labelstore.steps.learning.classes.questions import Questions, Voters
from labelstore.steps.learning.classes.training import aligned
from labelstore.steps.learning.records import ENSEMBLE, Assessed, Material, Predicted

if TYPE_CHECKING:
    from labelstore.settings import TaskSettings

CLEAR_MAJORITY = 0.6
"""With no class at this share, the entropy of an item's votes is above 0.67."""
FEWEST_EXAMPLES = 5
_OWN_MODELS = ("cxe", "kld", "assisted", ENSEMBLE)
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


def assess(material: Material, models: dict[str, Predicted], settings: TaskSettings) -> Assessed:
    questions = Questions(material)
    voters, n_items = Voters(questions), material.votes.n_items
    checks = _checks(models, questions, voters)
    n_votes = np.diff(material.votes.offsets)
    accuracy = _typical_accuracy(material)
    labelled, has_model = material.consensus != NONE, checks.unchecked == NONE

    suspicion, confidence, worth = (np.full(n_items, np.nan) for _ in range(3))
    suggested, differs = [], np.zeros(n_items, bool)
    n_parts = max(n_items * questions.n_classes // _CELLS_AT_ONCE, 1)
    for items in np.array_split(np.arange(n_items, dtype=np.int32), n_parts):
        posterior, checked = voters.alone(items), has_model[items]
        if checked.any():
            posterior[checked] = checks.posterior[rows_of(items[checked], checks.items)]
        answers = questions.likeliest(posterior, items)
        confidence[items] = assisted.chance_of(posterior, answers)
        worth[items] = assisted.worth_of_a_vote(posterior, n_votes[items], accuracy)

        rows = np.flatnonzero(labelled[items])
        given = questions.answers(material.consensus[items[rows]])
        right = assisted.chance_of(posterior[rows], given)
        beaten = confidence[items[rows]] > right + TIE
        answers[rows[~beaten]] = given[~beaten]
        suspicion[items[rows]], differs[items[rows]] = 1 - right, beaten
        suggested.append(answers)

    doubted = suspicion >= settings.min_suspicion
    divided = _divided(questions, settings.many_votes)
    suspect, ambiguous = doubted & differs, doubted | divided
    answers = np.concatenate(suggested)
    if settings.flag_method != "auto" and has_model.any():
        from labelstore.steps.learning.classes import by_cleanlab

        items = np.flatnonzero(has_model & labelled).astype(np.int32)
        verdict = by_cleanlab.judge(settings.flag_method, items, models[ENSEMBLE], questions)
        suspicion[items], answers[items], confidence[items], suspect[items] = verdict
        ambiguous[items] = divided[items]

    label, informed = questions.spelled(answers), labelled | has_model
    reason = np.select([suspect, ambiguous & labelled], [0, 1], NONE).astype(np.int32)
    return Assessed(
        suspicion,
        replace(label, codes=np.where(informed, label.codes, NONE)),
        np.where(informed, confidence, np.nan),
        worth,
        Coded(checks.unchecked, to_strings(_UNCHECKED)),
        Coded(reason, to_strings(["suspect", "ambiguous"])),
    )


def _checks(models: dict[str, Predicted], questions: Questions, voters: Voters) -> _Checks:
    material = questions.material
    unchecked = np.zeros(material.votes.n_items, np.int32)
    if not models:
        return _Checks(np.empty(0, np.int32), np.empty(0), unchecked)
    # cxe and kld learnt the crowd's mistakes too, and would be rewarded for repeating them.
    own = ["assisted"] if "assisted" in models else [n for n in ("cxe", "kld") if n in models]
    outside = [models[name] for name in sorted(models) if name not in _OWN_MODELS]
    items, outputs = aligned([models[name] for name in own] + outside)
    ensemble = models[ENSEMBLE]
    unchecked[ensemble.item] = np.where(ensemble.out_of_fold, NONE, 1)

    known_classes = np.zeros(questions.n_classes, bool)
    if own:
        taught = material.train.label[rows_of(material.train.item, models[own[0]].item) != NONE]
        labels, counts = np.unique(taught, return_counts=True)
        known_classes = counts @ questions.classes_in(labels) >= FEWEST_EXAMPLES
    for each in outside:
        known_classes |= np.any(each.probabilities, axis=0)
    labelled = items[(material.consensus[items] != NONE) & (unchecked[items] == NONE)]
    labels, place = np.unique(material.consensus[labelled], return_inverse=True)
    unchecked[labelled[(questions.classes_in(labels) @ ~known_classes)[place] > 0]] = 2

    usable = unchecked[items] == NONE
    items = items[usable]
    asked = [assisted.as_questions(each[usable], questions.multilabel) for each in outputs]
    fit_on = (material.consensus[items] != NONE) & (material.split[items] != SPLITS.index("test"))
    posterior = assisted.posterior(voters.evidence(items), asked, np.flatnonzero(fit_on))
    return _Checks(items, posterior, unchecked)


def _divided(questions: Questions, many_votes: int) -> Mask:
    material = questions.material
    many = np.diff(material.votes.offsets) >= many_votes
    # The agreement of sets is between pairs of votes, and so about the square of a share.
    clear = CLEAR_MAJORITY**2 if questions.multilabel else CLEAR_MAJORITY
    return material.is_tie | (many & (material.agreement < clear - TIE))


def _typical_accuracy(material: Material) -> float:
    """How often a vote is the consensus, held to the range in which a vote tells something."""
    votes = material.votes
    agreeing = np.count_nonzero(votes.label == material.consensus[votes.item])
    return float(np.clip(agreeing / max(len(votes), 1), 0.6, 0.9))
