"""In exports a set is a list of class names and a list of their numbers."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import to_arrow, to_numpy, to_strings, whole
from labelstore.class_list import ClassList
from labelstore.kernels.grouping import ranges
from labelstore.kinds.classes.exports import ClassLabelTable
from labelstore.kinds.sets import set_members
from labelstore.protocols.exports import Columns, Exports, LabelStudioControl
from labelstore.records import Codes, Offsets

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class SetLabelTable(ClassLabelTable):
    """The NDA counts single classes, so `texts` holds the class names as well as the sets."""

    @cached_property
    def label_columns(self) -> Columns:
        members = [self._numbers_in(text) for text in self.texts.to_pylist()]
        offsets = to_arrow(np.cumsum([0, *map(len, members)], dtype=np.int32))
        flat = to_arrow(np.array([number for numbers in members for number in numbers], np.int32))
        names = to_strings(self.names).cast(pa.string()).take(flat)
        return {
            "label": pa.ListArray.from_arrays(offsets, names),
            "class_numbers": pa.ListArray.from_arrays(offsets, flat),
        }

    def _numbers_in(self, text: str) -> list[int]:
        try:
            return [self.numbers[name] for name in set_members(text) if name in self.numbers]
        except (ValueError, TypeError):  # The text is a class name, which is no item's label.
            return []

    def classes_of(self, codes: Codes) -> tuple[Offsets, Codes]:
        members = self.label_columns["class_numbers"]
        offsets = to_numpy(members.offsets)
        lengths = np.append(np.diff(offsets), 0)[codes]
        numbers = to_numpy(members.values)[ranges(offsets[codes], lengths)]
        return np.arange(len(codes)).repeat(lengths), numbers

    def hard_labels(self, rows: pa.Table) -> csr_array:
        from labelstore.kinds.classes.export_targets import ones_at

        sets, shape = whole(rows["class_numbers"]), (len(rows), len(self.names))
        return ones_at(to_numpy(pc.list_parent_indices(sets)), to_numpy(sets.flatten()), shape)

    def torch_label(self, rows: pa.Table, hard: csr_array) -> Any:
        return hard

    def huggingface_label(self, class_label: dict[str, Any]) -> tuple[str, pa.DataType, Any]:
        return "class_numbers", pa.list_(pa.int64()), {"_type": "Sequence", "feature": class_label}


class SetExports(Exports):
    label_table = SetLabelTable

    def label_studio_control(self, classes: list[str]) -> LabelStudioControl:
        attributes = {"choice": "multiple", "showInline": "true"}
        return LabelStudioControl("Or another label", "Choices", attributes, tuple(classes))

    def returned_label(self, cell: str | list[str], classes: ClassList) -> str | list[str]:
        """A cell that names one class is not split, because the name may hold a comma."""
        return [cell] if isinstance(cell, str) and classes.match(cell) else cell
