"""How well a text's length suits the width of its line."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import to_arrow, to_numpy
from labelstore.kernels.compiled import in_threads
from labelstore.kinds.texts.readings import texts_of
from labelstore.models import images
from labelstore.protocols.learning import TaskData
from labelstore.records import NONE, Codes, Floats

FEWEST_LINES = 20
_LEAST_SPREAD = 0.1  # of the log of characters per width; printed lines have none
_WORST_MISFIT = 6  # so that one outlier does not set the scale
_DENSEST_LINE = 8  # characters in a width equal to the height; handwriting has about 4
_SAMPLE = 50


@dataclass(frozen=True)
class Widths:
    """How many characters each line has room for, going by the task's other lines."""

    log_room: Floats
    """Per item; NaN without an image."""
    spread: float

    @classmethod
    def of(cls, data: TaskData) -> "Widths":
        log_aspect = np.full(data.votes.n_items, np.nan)
        if data.content.has_images:
            items, files = data.content.image_bytes()
            if are_lines(data, items, files):
                log_aspect[items] = in_threads(_log_aspect, files)
        lines = np.flatnonzero(~np.isnan(log_aspect) & (data.consensus != NONE))
        if len(lines) < FEWEST_LINES:
            return cls(log_aspect * np.nan, 1)
        labels = texts_of(data.consensus[lines], data.votes.labels.texts)
        density = _log_length(labels) - log_aspect[lines]
        spread = 1.4826 * np.median(np.abs(density - np.median(density)))
        return cls(log_aspect + np.median(density), max(float(spread), _LEAST_SPREAD))

    def misfit(self, items: Codes, texts: pa.Array) -> Floats:
        """How far each text's length is from its line's room, in standard deviations."""
        misfit = np.abs(_log_length(texts) - self.log_room[items]) / self.spread
        return np.minimum(misfit, _WORST_MISFIT)

    def figures(self, items: Codes, texts: pa.Array) -> Floats:
        """The misfit, and the part of it that right labels seldom reach."""
        misfit = self.misfit(items, texts)
        return np.column_stack([misfit, np.maximum(misfit - 2, 0)])


def are_lines(data: TaskData, items: Codes, files: pa.Array) -> bool:
    """False where a sample of the images holds too much text for their shape, as pages do."""
    rows = np.flatnonzero(data.consensus[items] != NONE)
    rows = rows[np.argsort(data.votes.item_keys[items[rows]])[:_SAMPLE]]
    labels = texts_of(data.consensus[items[rows]], data.votes.labels.texts)
    density = _log_length(labels) - in_threads(_log_aspect, files.take(to_arrow(rows)))
    return bool(2 * np.count_nonzero(density > np.log(_DENSEST_LINE)) <= len(rows))


def _log_aspect(file: pa.Scalar) -> float:
    image = images.decode(file.as_py(), "L", (64, 64))
    return float(np.log(image.width / image.height + 1))


def _log_length(texts: pa.Array) -> Floats:
    # As with the aspect, the offset keeps the margins of very short lines from mattering.
    return np.log(to_numpy(pc.utf8_length(texts)).astype(np.float64) + 3)
