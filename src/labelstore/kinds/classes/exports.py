"""In exports a class appears by name and by number, and experts choose it from a list."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import look_up, to_arrow, to_numpy, to_strings
from labelstore.plugins import Registry
from labelstore.protocols.exports import Columns, Exports, LabelStudioControl, LabelTable
from labelstore.records import NONE, Codes, Offsets

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class ClassLabelTable(LabelTable):
    @cached_property
    def label_columns(self) -> Columns:
        return self.nda_columns

    @cached_property
    def nda_columns(self) -> Columns:
        numbers = pc.index_in(self.texts, to_strings(self.names))
        return {"label": self.texts, "class_number": numbers}

    def classes_of(self, codes: Codes) -> tuple[Offsets, Codes]:
        numbers = look_up(codes, to_numpy(self.label_columns["class_number"], NONE))
        return np.flatnonzero(numbers != NONE), numbers[numbers != NONE]

    def torch_targets(self, rows: pa.Table, by_strategy: bool) -> dict[str, Any]:
        from labelstore.kinds.classes import export_targets  # It loads SciPy.

        if not self.names:
            return {}
        hard = self.hard_labels(rows)
        return {
            "label": self.torch_label(rows, hard),
            "soft_label": export_targets.soft_labels(rows, hard, by_strategy),
            "nda": export_targets.nda(rows, len(self.names)),
        }

    def for_huggingface(self, rows: pa.Table, by_strategy: bool) -> tuple[pa.Table, dict[str, Any]]:
        """Trainers expect `label` to be the number, so the text moves to `label_text`."""
        from labelstore.kinds.classes import export_targets

        if not self.names:
            return rows, {}
        soft = export_targets.soft_labels(rows, self.hard_labels(rows), by_strategy)
        shares = pa.FixedSizeListArray.from_arrays(to_arrow(soft.toarray().ravel()), soft.shape[1])
        name, type, feature = self.huggingface_label({"_type": "ClassLabel", "names": self.names})
        place = rows.schema.get_field_index("label")
        typed = rows.set_column(place, "label", rows[name].cast(type)).drop_columns(name)
        typed = typed.append_column("label_text", rows["label"]).append_column("soft_label", shares)
        return typed, {"label": feature}

    def hard_labels(self, rows: pa.Table) -> csr_array:
        """[row, class number], with a 1 for each class of the row's label."""
        from labelstore.kinds.classes.export_targets import ones_at

        shape = len(rows), len(self.names)
        return ones_at(np.arange(len(rows)), to_numpy(rows["class_number"]), shape)

    def torch_label(self, rows: pa.Table, hard: csr_array) -> Any:
        return to_numpy(rows["class_number"]).astype(np.int64)

    def huggingface_label(self, class_label: dict[str, Any]) -> tuple[str, pa.DataType, Any]:
        """The column that becomes `label`, its new type, and its feature."""
        return "class_number", pa.int64(), class_label


class ClassExports(Exports):
    label_table = ClassLabelTable
    formats = Registry(
        "class_formats",
        "a format for class labels",
        {
            "cleanlab": "labelstore.kinds.classes.cleanlab_format:FORMAT",
            "image-folder": "labelstore.kinds.classes.image_folder_format:FORMAT",
        },
    )

    def label_studio_control(self, classes: list[str]) -> LabelStudioControl:
        attributes = {"choice": "single", "showInline": "true"}
        return LabelStudioControl("Or another label", "Choices", attributes, tuple(classes))

    def sheet_validation(self, class_cells: str | None) -> dict[str, Any] | None:
        return {"validate": "list", "source": class_cells} if class_cells else None
