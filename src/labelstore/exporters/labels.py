"""A task's labels as an export shows them: as text, and as class numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import to_arrow, to_numpy, to_strings
from labelstore.class_list import ClassList
from labelstore.kernels.grouping import ranges
from labelstore.protocols.kind import Kind
from labelstore.records import NONE, Codes, Offsets


@dataclass(frozen=True)
class LabelTable:
    kind: Kind
    class_list: ClassList
    texts: pa.Array
    """Distinct and sorted. A label's code is its place here."""

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each class's number, in the classes' order. A merge leaves a gap."""
        return {c.name: c.number for c in self.class_list.active(by_rank=self.kind.ordered)}

    @cached_property
    def names(self) -> list[str]:
        """A distinct name for every number up to the highest, also for those in gaps."""
        named = {number: name for name, number in self.numbers.items()}
        return [named.get(n, f" unused {n}") for n in range(max(named, default=-1) + 1)]

    def columns(self, codes: Codes) -> dict[str, pa.Array]:
        """`label`, and `class_number` or `class_numbers` where the task has classes."""
        at = to_arrow(codes, codes == NONE)
        return {name: column.take(at) for name, column in self._columns.items()}

    def choices(self, codes: Codes) -> dict[str, pa.Array]:
        """As `columns`, for what the NDA counts: single classes, or texts."""
        columns = {"label": self.texts}
        if self.kind.has_classes:
            columns["class_number"] = self._class_numbers
        return {name: column.take(to_arrow(codes)) for name, column in columns.items()}

    def classes_of(self, codes: Codes) -> tuple[Offsets, Codes]:
        """The classes that these labels name: the position in `codes`, and the number, of each."""
        if self.kind.takes_several:
            offsets = to_numpy(self._members.offsets)
            lengths = np.append(np.diff(offsets), 0)[codes]
            numbers = to_numpy(self._members.values)[ranges(offsets[codes], lengths)]
            return np.arange(len(codes)).repeat(lengths), numbers
        numbers = np.append(to_numpy(self._class_numbers, NONE), np.int32(NONE))[codes]
        return np.flatnonzero(numbers != NONE), numbers[numbers != NONE]

    @cached_property
    def _columns(self) -> dict[str, pa.Array]:
        if self.kind.takes_several:
            names = to_strings(self.names).cast(pa.string()).take(self._members.values)
            lists = pa.ListArray.from_arrays(self._members.offsets, names)
            return {"label": lists, "class_numbers": self._members}
        numbered = {"class_number": self._class_numbers} if self.kind.has_classes else {}
        return {"label": self.texts} | numbered

    @cached_property
    def _class_numbers(self) -> pa.Array:
        return pc.index_in(self.texts, to_strings(self.names))

    @cached_property
    def _members(self) -> pa.ListArray:
        """Each set's class numbers. The classes are labels too, which no item has."""
        sets = [_names_in(text) for text in self.texts.to_pylist()]
        members = [[self.numbers[name] for name in s if name in self.numbers] for s in sets]
        offsets = np.cumsum([0, *map(len, members)], dtype=np.int32)
        flat = np.array([number for numbers in members for number in numbers], np.int32)
        return pa.ListArray.from_arrays(to_arrow(offsets), to_arrow(flat))


def _names_in(text: str) -> list[str]:
    try:
        names = orjson.loads(text)
    except ValueError:
        return []
    return list(map(str, names)) if isinstance(names, list) else []
