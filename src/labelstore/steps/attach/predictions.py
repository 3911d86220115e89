"""A table of an outside model's probabilities, with a column for each class."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np

from labelstore.class_list import Class, ClassList
from labelstore.db.content import PREDICTIONS
from labelstore.errors import InputError
from labelstore.importers.names import listed, shown
from labelstore.importers.tables import ROW, Table
from labelstore.protocols.kind import Kind
from labelstore.steps.attach.numbers import Numbers
from labelstore.steps.attach.source import AttachOptions, ContentBatch
from labelstore.steps.attach.table import ItemTable

RESERVED = ("cxe", "kld", "assisted", "ensemble", "crnn", "images", "texts", "features")
ROUNDING = 0.03
"""How far a row's sum may be from 1."""

_PREFIX = re.compile(r"(?i)^(p|prob|proba|probability|score|pred)[_ :.]")


class PredictionTable(ItemTable):
    """`columns` are the classes' first names, which outlast renaming."""

    def __init__(
        self, table: Table, options: AttachOptions, kind: Kind, classes: ClassList
    ) -> None:
        super().__init__(table, options.item)
        kind.check_predictions()
        self._kind, self._slot = kind, PREDICTIONS + _checked_name(options)
        found: dict[str, str] = {}
        self._unused = []
        for column in table.header:
            entry = _class_of(table.written[column], classes) if column != self.item else None
            if entry and found.setdefault(entry.first_name, column) != column:
                rivals = listed([found[entry.first_name], column])
                raise table.error(f"the columns {rivals} are one class. Delete one.")
            if not entry and column != self.item:
                self._unused.append(column)
        if not found:
            raise table.error(
                f"none of its columns {listed(table.header)} is named after a class of the task "
                f"({listed(entry.name for entry in classes.active()) or 'import votes first'})."
            )
        self.columns = [c.first_name for c in classes.entries if c.first_name in found]
        self._numbers = Numbers(table, [found[name] for name in self.columns])
        if self._numbers.names != self._numbers.columns:
            raise table.error("a class's column holds lists. Give one probability in each cell.")
        if self._unused:
            table.note(f"Columns left out, since they name no class: {listed(self._unused)}.")
        if absent := [entry.name for entry in classes.active() if entry.first_name not in found]:
            table.note(f"Classes without a column get a probability of 0: {listed(absent)}.")

    def batches(self) -> Iterator[ContentBatch]:
        unused = f" No class is named {listed(self._unused, 5)}." if self._unused else ""
        for batch, every in self.named_batches(self._numbers.columns):
            matrix, good = self._numbers.read(batch)
            good &= ~np.isnan(matrix).all(1)
            gaps = good & np.isnan(matrix).any(1)
            self.table.without(batch, gaps, "a class has no probability. Write 0 if it is none.")
            good &= ~gaps
            outside = good & ~((matrix >= 0) & (matrix <= 1 + 1e-4)).all(1)
            fault = "each probability must be a number from 0 to 1. Turn logits into probabilities."
            self.table.without(batch, outside, fault)
            good &= ~outside
            matrix[~good] = 0
            totals = self._kind.total_probability(matrix)
            off = good & (np.abs(totals - 1) > ROUNDING)
            for at in np.flatnonzero(off).tolist():
                fault = f"its probabilities add up to {totals[at]:.3g}, not 1.{unused}"
                self.reject(batch[ROW][at].as_py(), f"{fault} Correct the row or the header.")
            good &= ~off
            matrix[good] /= totals[good, None]
            yield every.holding(self._slot, matrix, good)


def _checked_name(options: AttachOptions) -> str:
    name = options.predictions or ""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name) or name.casefold() in RESERVED:
        raise InputError(
            f"A model cannot be called {shown(name)}. Use up to 100 letters, digits, dots and "
            f"dashes, and none of {listed(RESERVED)}."
        )
    if not options.out_of_sample:
        raise InputError(
            "A model repeats the labels that it was trained on, and so hides their errors. Pass "
            "--out-of-sample to say that no item was scored by a model trained on it or its group."
        )
    return name


def _class_of(column: str, classes: ClassList) -> Class | None:
    name = unicodedata.normalize("NFC", column)
    return classes.match(name) or classes.match(_PREFIX.sub("", name))
