"""Suspicion and flags for transcriptions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from labelstore.arrays import to_strings
from labelstore.kernels.coding import Coded
from labelstore.kernels.readings import texts_of
from labelstore.kinds.texts.consensus.consensus import rated_labels
from labelstore.kinds.texts.learning.assisting import assisted_labels
from labelstore.kinds.texts.learning.checks import by_reading, by_width
from labelstore.kinds.texts.learning.widths import FEWEST_LINES, Widths
from labelstore.kinds.texts.measures import agreement_of
from labelstore.measures.worth import worth_of_a_vote
from labelstore.protocols.learning import ENSEMBLE, Assessed, Material, Predicted
from labelstore.records import NONE, Codes, Floats

if TYPE_CHECKING:
    from labelstore.settings import TaskSettings

LOW_AGREEMENT = 0.9
"""The mildest of the thresholds in Tarride et al. (2023)."""
_MISFIT = 3.5  # standard deviations
_AGAINST = np.log(3)  # the odds from which a reading counts against a label
_REASONS = "length", "unreadable", "disagreement"
_UNCHECKED = (
    "no model has scored it",
    "its models were trained on it",
    "its label has changed since the model scored it",
    "too few lines were read to weigh the model's word",
)


def assess(material: Material, models: dict[str, Predicted], settings: TaskSettings) -> Assessed:
    """The votes give the odds that a label is wrong, and the image multiplies them."""
    confidence, agreement = _from_votes(material)
    confidence = confidence.clip(1e-9, 1 - 1e-9)
    prior = np.log1p(-confidence) - np.log(confidence)
    log_odds, against = prior.copy(), np.zeros(len(prior))
    widths, model = Widths.of(material), models.get(ENSEMBLE)
    n_voices = np.diff(material.everyone.offsets)

    misfit = np.zeros(len(prior))
    check = by_width(material, widths)
    if len(items := check.items):
        log_odds[items], _ = check.log_odds(prior[items], np.zeros(len(items), bool))
        labels = texts_of(material.consensus[items], material.votes.labels.texts)
        misfit[items] = widths.misfit(items, labels)
    unchecked = _why_unchecked(material, model)
    if model is not None:
        check = by_reading(material, widths, model)
        if len(items := check.items) >= FEWEST_LINES:
            # Nothing in the votes says how often a lone vote is wrong.
            log_odds[items], against[items] = check.log_odds(prior[items], n_voices[items] == 1)
            unchecked[items] = NONE
        else:
            unchecked[unchecked == 2] = 3

    labelled = material.consensus != NONE
    suspicion = np.where(labelled, (1 + np.tanh(log_odds / 2)) / 2, np.nan)
    # Between two votes, any difference leaves no majority.
    is_divided = material.is_tie | (agreement < np.where(n_voices == 2, 1, LOW_AGREEMENT))
    doubted = suspicion >= settings.min_suspicion - 1e-6
    reasons = [doubted & cause for cause in (misfit > _MISFIT, against > _AGAINST, is_divided)]
    assisted, assisted_confidence = assisted_labels(material, model, suspicion, reasons[1])
    untold = material.is_untold & (log_odds == prior)
    return Assessed(
        np.where(untold, np.nan, suspicion),
        assisted,
        np.where(untold, np.nan, assisted_confidence),
        vote_value=worth_of_a_vote(material, np.where(labelled, suspicion, 1), unchecked == NONE),
        unchecked=Coded(unchecked, to_strings(_UNCHECKED)),
        reason=Coded(np.select(reasons, [0, 1, 2], NONE).astype(np.int32), to_strings(_REASONS)),
    )


def _from_votes(material: Material) -> tuple[Floats, Floats]:
    """Per item, with the machines' votes too: the confidence in its label, and the agreement."""
    everyone, options = material.everyone, material.options
    if len(everyone) == len(material.votes) and not material.is_untold.any():
        return material.confidence, material.agreement
    rated = rated_labels(material.independent, material.gold, options, material.consensus)
    return rated.confidence, agreement_of(everyone, options)


def _why_unchecked(material: Material, model: Predicted | None) -> Codes:
    """Per item, should it not be checked: an index into _UNCHECKED."""
    why = np.zeros(material.votes.n_items, np.int32)
    if model is not None:
        why[model.item] = np.where(model.out_of_fold, 2, 1)
    why[material.consensus == NONE] = 0
    return why
