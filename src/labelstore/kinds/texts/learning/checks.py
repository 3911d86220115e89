"""Checks of a label against its image: by the line's width, and by the recogniser's reading.

How reliable a check is depends on the handwriting, the crops and the recogniser. So its weight is
learnt on each task, from how well it tells the labels from decoys. A recogniser that cannot read
gets no weight.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from labelstore.arrays import text_scalar, to_numpy, whole
from labelstore.kernels.hashing import pair_keys, text_keys
from labelstore.kinds.texts.edits import edit_counts, share_of_longer
from labelstore.kinds.texts.learning.decoys import decoys_of
from labelstore.kinds.texts.learning.widths import Widths
from labelstore.kinds.texts.readings import texts_of
from labelstore.kinds.texts.tokens import Folding
from labelstore.protocols.learning import Predicted, TaskData
from labelstore.records import NONE, Codes, Floats, Mask

# Bounds on the share of wrong labels, as log odds. Without a floor, the few labels that look like
# decoys could as well be right ones, and the fit would say so.
_WRONG_SHARE = -2.5, 0.0
_SHIFTS = np.linspace(-4, 4, 41)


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

        `prior` is the votes' log odds. Where `is_guess` holds, one common shift is fitted to it.
        """
        ratio = self._log_ratio()

        def shifted(shift: float) -> Floats:
            """The prior if the guessed rate of errors per word were e^shift times as high."""
            errors = np.logaddexp(0, prior) * np.exp(shift * is_guess)
            return np.asarray(errors + np.log(-np.expm1(-errors)))

        def fit(shift: float) -> float:
            odds = shifted(shift)
            return (
                float((np.logaddexp(0, odds + ratio) - np.logaddexp(0, odds)).sum()) - shift**2 / 8
            )

        return shifted(max(_SHIFTS, key=fit)) + ratio, ratio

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


def by_width(data: TaskData, widths: Widths) -> Check:
    is_measured = ~np.isnan(widths.log_room) & (data.consensus != NONE)
    items = np.flatnonzero(is_measured).astype(np.int32)
    labels = texts_of(data.consensus[items], data.votes.labels.texts)
    spoilt, decoys = decoys_of(labels, data.votes.item_keys[items])
    return Check(items, widths.figures(items, labels), widths.figures(items[spoilt], decoys))


def by_reading(data: TaskData, widths: Widths, model: Predicted) -> Check:
    """For the lines read out of fold, whose label is still the one that the model scored."""
    assert model.details is not None
    item = to_numpy(model.details["item"])
    texts, excess = whole(model.details["text"]), to_numpy(model.details["value"])
    is_decoy = to_numpy(pc.equal(model.details["name"], text_scalar("decoy")))
    label, row = data.consensus[item], np.searchsorted(model.item, item)
    usable = model.out_of_fold[row] & (label != NONE)
    is_label = ~is_decoy & (text_keys(texts) == data.votes.labels.keys[label])

    readings = texts_of(model.label.codes[row], model.label.texts)
    edits, n_read = edit_counts(texts, readings, "character", Folding.of(data.options))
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
            np.nan_to_num(widths.figures(item, texts)),
        ]
    )
    # In an order that follows from the texts, so that the fit repeats however they were stored.
    order = np.argsort(pair_keys(data.votes.item_keys[item], text_keys(texts)))
    labels, decoys = order[(usable & is_label)[order]], order[(usable & is_decoy)[order]]
    return Check(item[labels], figures[labels], figures[decoys])
