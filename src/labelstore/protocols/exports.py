"""How a kind's labels appear in exports, and in the files that are sent to experts.

The defaults treat a label as its stored text. With them a kind has every general format, a sheet
and a Label Studio set-up, so it overrides only what should differ.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_arrow
from labelstore.records import NONE, Codes, Offsets

if TYPE_CHECKING:
    from labelstore.class_list import ClassList
    from labelstore.exporters.formats import Format
    from labelstore.plugins import Registry
    from labelstore.protocols.kind import Kind

Columns = dict[str, pa.Array]


@dataclass(frozen=True)
class LabelTable:
    """The labels of one export. It turns their codes into columns and training targets."""

    kind: Kind
    class_list: ClassList
    texts: pa.Array
    """The stored labels, distinct and sorted. A label's code is its index here."""

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each class's number, in the order of the classes. A merge leaves a gap."""
        return {entry.name: entry.number for entry in self.kind.listed(self.class_list)}

    @cached_property
    def names(self) -> list[str]:
        """The class names by number. A number in a gap gets a placeholder."""
        named = {number: name for name, number in self.numbers.items()}
        return [named.get(n, f" unused {n}") for n in range(max(named, default=-1) + 1)]

    @cached_property
    def label_columns(self) -> Columns:
        """The columns that describe a label, with a row for each of `texts`. One is `label`."""
        return {"label": self.texts}

    @cached_property
    def nda_columns(self) -> Columns:
        """As `label_columns`, for the entries of an item's NDA."""
        return {"label": self.texts}

    def columns(self, codes: Codes) -> Columns:
        """The rows of `label_columns` for these codes, and NULL for NONE."""
        rows = to_arrow(codes, codes == NONE)
        return {name: column.take(rows) for name, column in self.label_columns.items()}

    def classes_of(self, codes: Codes) -> tuple[Offsets, Codes]:
        """For each class that these labels name: the label's index in `codes`, and its number."""
        return np.empty(0, np.int64), np.empty(0, np.int32)

    def torch_targets(self, rows: pa.Table, by_strategy: bool) -> dict[str, Any]:
        """Dense or sparse arrays, with a row for each exported row, that torch examples hold.

        `by_strategy` is true if a label strategy chose the rows. An item may then have several.
        """
        return {}

    def for_huggingface(self, rows: pa.Table, by_strategy: bool) -> tuple[pa.Table, dict[str, Any]]:
        """The rows as trainers take them, and the `datasets` features of the changed columns."""
        return rows, {}


class LabelStudioControl(NamedTuple):
    """The part of a labelling set-up in which an expert gives another label."""

    heading: str
    tag: str
    attributes: dict[str, str]
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Exports:
    kind: Kind

    label_table: ClassVar[type[LabelTable]] = LabelTable
    formats: ClassVar[Registry[Format] | None] = None
    """The formats that only this kind has. One with the name of a general format replaces it."""
    crowd_kit_column: ClassVar[str] = "label"
    """The column in which crowd-kit's methods for this kind look for a vote's label."""

    def label_studio_control(self, classes: list[str]) -> LabelStudioControl:
        attributes = {"maxSubmissions": "1", "rows": "3", "editable": "true"}
        return LabelStudioControl("Or another label", "TextArea", attributes)

    def sheet_validation(self, class_cells: str | None) -> dict[str, Any] | None:
        """XlsxWriter's data validation for the column new_label, or None to allow any text.

        `class_cells` is the range that lists the task's classes, if it has any.
        """
        return None

    def returned_label(self, cell: str | list[str], classes: ClassList) -> str | list[str]:
        """An expert's label as `Kind.parse` takes it. A list holds lines, or ticked choices."""
        return cell if isinstance(cell, str) else "\n".join(cell)
