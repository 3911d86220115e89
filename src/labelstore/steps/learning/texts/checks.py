"""What a line's image says of its label: by the line's width, and by the recogniser's reading.

How much a check is worth depends on the hand, the crops and the recogniser. So it is learnt on
each task, by telling the labels from decoys: a recogniser that cannot read counts for nothing.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import text_scalar, to_numpy, whole
from labelstore.kernels.compiled import in_threads
from labelstore.kernels.edits import edit_counts, share_of_longer
from labelstore.kernels.hashing import pair_keys, text_keys
from labelstore.kernels.readings import texts_of
from labelstore.kernels.tokens import Folding
from labelstore.models import images
from labelstore.records import NONE, Codes, Floats, Mask
from labelstore.steps.learning.records import Material, Predicted
from labelstore.steps.learning.texts.decoys import decoys_of

FEWEST_LINES = 20
_LEAST_SPREAD = 0.1  # of the log of characters per width; printed lines have none
_WORST_MISFIT = 6  # or one label far beyond the decoys would teach that a misfit is harmless
# Bounds on the share of wrong labels, as log odds. Without a floor, the few labels that look like
# decoys could as well be right ones, and the fit would say so.
_WRONG_SHARE = -2.5, 0.0
_SHIFTS = np.linspace(-4, 4, 41)


@dataclass(frozen=True)
class Widths:
    """How many characters each line has room for, going by the task's other lines."""

    log_room: Floats
    """Per item; NaN without an image."""
    spread: float

    @classmethod
    def of(cls, material: Material) -> "Widths":
        log_aspect = np.full(material.votes.n_items, np.nan)
        if material.content.has_images:
            items, files = material.content.image_bytes()
            log_aspect[items] = in_threads(_log_aspect, files)
        lines = np.flatnonzero(~np.isnan(log_aspect) & (material.consensus != NONE))
        if len(lines) < FEWEST_LINES:
            return cls(log_aspect * np.nan, 1)
        labels = texts_of(material.consensus[lines], material.votes.labels.texts)
        density = _log_length(labels) - log_aspect[lines]
        spread = 1.4826 * np.median(np.abs(density - np.median(density)))
        return cls(log_aspect + np.median(density), max(float(spread), _LEAST_SPREAD))

    def misfit(self, items: Codes, texts: pa.Array) -> Floats:
        """How far each text's length is from its line's room, in standard deviations."""
        misfit = np.abs(_log_length(texts) - self.log_room[items]) / self.spread
        return np.minimum(misfit, _WORST_MISFIT)


@dataclass(frozen=True)
class Check:
    """Figures as [text, figure], for the labels of some items and for decoys.

    The higher a figure, the worse for the text.
    """

    items: Codes
    of_labels: Floats
    of_decoys: Floats

    def log_odds(self, prior: Floats, is_guess: Mask) -> tuple[Floats, Floats]:
        """Per item: the log odds that its label is wrong, and how much of that is the check's.

        `prior` is the votes' log odds. Those marked as a guess move together to fit the check.
        """
        ratio = self._log_ratio()

        def fit(shift: float) -> float:
            shifted = prior[is_guess] + shift
            gain = np.logaddexp(0, shifted + ratio[is_guess]) - np.logaddexp(0, shifted)
            return float(gain.sum()) - shift**2 / 8

        return prior + ratio + is_guess * max(_SHIFTS, key=fit), ratio

    def _log_ratio(self) -> Floats:
        """Per label: log P(its figures | wrong) - log P(its figures | right).

        A logistic regression of decoys against labels, with no negative weights. Some share of the
        labels is wrong too and looks like the decoys; that share is fitted with the weights.
        """
        from scipy.optimize import minimize
        from scipy.special import expit, log_expit

        n_labels, n_decoys = len(self.of_labels), len(self.of_decoys)
        figures = np.vstack([self.of_labels, self.of_decoys])
        figures = (figures - figures.mean(axis=0)) / (figures.std(axis=0) + 1e-9)
        sign = np.repeat([-1, 1], [n_labels, n_decoys])
        weight = np.repeat([n_decoys / n_labels, 1], [n_labels, n_decoys])

        def loss(parameters: Floats) -> tuple[float, Floats]:
            wrong, bias, slopes = parameters[0], parameters[1], parameters[2:]
            ratio = figures @ slopes + bias
            margin = sign * (ratio + log_expit(-ratio - wrong) - log_expit(-wrong))
            pull, is_wrong = -weight * sign * expit(-margin), expit(ratio + wrong)
            by_ratio = pull * (1 - is_wrong)
            gradient = [pull @ (expit(wrong) - is_wrong), by_ratio.sum()]
            value = slopes @ slopes / 2 - weight @ log_expit(margin)
            return value, np.append(gradient, by_ratio @ figures + slopes)

        start = np.append(_WRONG_SHARE[0], np.zeros(figures.shape[1] + 1))
        bounds = [_WRONG_SHARE, (None, None), *[(0, None)] * figures.shape[1]]
        found = minimize(loss, start, jac=True, bounds=bounds).x
        return np.asarray(figures[:n_labels] @ found[2:] + found[1])


def by_width(material: Material, widths: Widths) -> Check:
    is_measured = ~np.isnan(widths.log_room) & (material.consensus != NONE)
    items = np.flatnonzero(is_measured).astype(np.int32)
    labels = texts_of(material.consensus[items], material.votes.labels.texts)
    spoilt, decoys = decoys_of(labels, material.votes.item_keys[items])

    def figures(items: Codes, texts: pa.Array) -> Floats:
        misfit = widths.misfit(items, texts)
        return np.column_stack([misfit, np.maximum(misfit - 2, 0)])

    return Check(items, figures(items, labels), figures(items[spoilt], decoys))


def by_reading(material: Material, widths: Widths, model: Predicted) -> Check:
    """For the lines read out of fold, whose label is still the one that the model scored."""
    assert model.details is not None
    item = to_numpy(model.details["item"])
    texts, excess = whole(model.details["text"]), to_numpy(model.details["value"])
    is_decoy = to_numpy(pc.equal(model.details["name"], text_scalar("decoy")))
    label, row = material.consensus[item], np.searchsorted(model.item, item)
    usable = model.out_of_fold[row] & (label != NONE) & ~np.isnan(widths.log_room[item])
    is_label = ~is_decoy & (text_keys(texts) == material.votes.labels.keys[label])

    readings = texts_of(model.label.codes[row], model.label.texts)
    edits, n_read = edit_counts(texts, readings, "character", Folding.of(material.options))
    length = to_numpy(pc.utf8_length(texts))
    figures = np.column_stack(
        [
            np.log1p(excess),
            np.log1p(excess / np.maximum(edits, 1)),
            np.log1p(edits),
            edits > 0,
            share_of_longer(edits, length, n_read),
            -np.log1p(n_read),  # the longer the line and the less sure the model, the more it errs
            -np.log(model.entropy[row] + 0.01),
            widths.misfit(item, texts),
        ]
    )
    # In an order that follows from the texts, so that the fit repeats however they were stored.
    order = np.argsort(pair_keys(material.votes.item_keys[item], text_keys(texts)))
    labels, decoys = order[(usable & is_label)[order]], order[(usable & is_decoy)[order]]
    return Check(item[labels], figures[labels], figures[decoys])


def _log_aspect(file: pa.Scalar) -> float:
    image = images.decode(file.as_py(), "L", (64, 64))
    return float(np.log(image.width / image.height + 1))


def _log_length(texts: pa.Array) -> Floats:
    # As with the aspect, the offset keeps the margins of very short lines from mattering.
    return np.log(to_numpy(pc.utf8_length(texts)).astype(np.float64) + 3)
