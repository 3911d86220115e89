"""Suspicion and flags for transcriptions."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from labelstore.kinds.texts.consensus.rating import rated_labels
from labelstore.kinds.texts.learning.assisting import assisted_labels
from labelstore.kinds.texts.learning.checks import by_reading, by_width
from labelstore.kinds.texts.learning.widths import FEWEST_LINES, Widths
from labelstore.kinds.texts.measures import agreement_of
from labelstore.kinds.texts.readings import texts_of
from labelstore.protocols.learning import (
    ENSEMBLE,
    NOT_SCORED,
    TRAINED_ON,
    Assessed,
    Predicted,
    TaskData,
    first_reason,
)
from labelstore.records import NONE, Floats

if TYPE_CHECKING:
    from labelstore.settings import TaskSettings

LOW_AGREEMENT = 0.9
"""The mildest of the thresholds in Tarride et al. (2023)."""
_MISFIT = 3.5  # standard deviations
_AGAINST = np.log(3)  # the odds from which a reading counts against a label


def needs_probabilities(models: Collection[str], settings: TaskSettings) -> set[str]:
    return set()


def assess(data: TaskData, models: dict[str, Predicted], settings: TaskSettings) -> Assessed:
    """The votes give the odds that a label is wrong, and checks against the image update them."""
    confidence, agreement = _from_votes(data)
    confidence = confidence.clip(1e-9, 1 - 1e-9)
    prior = np.log1p(-confidence) - np.log(confidence)
    log_odds, against = prior.copy(), np.zeros(len(prior))
    widths, model = Widths.of(data), models.get(ENSEMBLE)
    n_all_votes = np.diff(data.everyone.offsets)

    misfit = np.zeros(len(prior))
    check = by_width(data, widths)
    if len(items := check.items):
        log_odds[items], _ = check.log_odds(prior[items], np.zeros(len(items), bool))
        labels = texts_of(data.consensus[items], data.votes.labels.texts)
        misfit[items] = widths.misfit(items, labels)
    is_scored, out_of_fold, is_checked = np.zeros((3, len(prior)), bool)
    if model is not None:
        is_scored[model.item], out_of_fold[model.item] = True, model.out_of_fold
        check = by_reading(data, widths, model)
        if len(items := check.items) >= FEWEST_LINES:
            # Nothing in the votes says how often a lone vote is wrong.
            is_lone = n_all_votes[items] == 1
            log_odds[items], against[items] = check.log_odds(prior[items], is_lone)
            is_checked[items] = True

    labelled = data.consensus != NONE
    otherwise = (
        "its label has changed since the model scored it"
        if is_checked.any()
        else "too few lines were read to weigh the model's word"
    )
    unchecked = {
        NOT_SCORED: ~(is_scored & labelled),
        TRAINED_ON: ~out_of_fold,
        otherwise: ~is_checked,
    }
    suspicion = np.where(labelled, (1 + np.tanh(log_odds / 2)) / 2, np.nan)
    # Between two votes, any difference leaves no majority.
    is_divided = data.is_tie | (agreement < np.where(n_all_votes == 2, 1, LOW_AGREEMENT))
    doubted = suspicion >= settings.min_suspicion - 1e-6
    reasons = {
        "length": doubted & (misfit > _MISFIT),
        "unreadable": doubted & (against > _AGAINST),
        "disagreement": doubted & is_divided,
    }
    assisted, assisted_confidence = assisted_labels(data, model, suspicion, reasons["unreadable"])
    unrated = data.has_only_unrated_vote & (log_odds == prior)
    return Assessed(
        np.where(unrated, np.nan, suspicion),
        assisted,
        np.where(unrated, np.nan, assisted_confidence),
        vote_value=data.vote_value(np.where(labelled, suspicion, 1), is_checked),
        unchecked=first_reason(unchecked),
        reason=first_reason(reasons),
    )


def _from_votes(data: TaskData) -> tuple[Floats, Floats]:
    """Per item, with the machines' votes too: the confidence in its label, and the agreement."""
    everyone, options = data.everyone, data.options
    if len(everyone) == len(data.votes) and not data.has_only_unrated_vote.any():
        return data.confidence, data.agreement
    rated = rated_labels(data.independent, data.gold, options, data.consensus)
    return rated.confidence, agreement_of(everyone, options)
