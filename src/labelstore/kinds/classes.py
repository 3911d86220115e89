"""One class per answer, with or without an order."""

import pyarrow as pa

from labelstore.arrays import to_arrow, to_strings
from labelstore.kernels.coding import Coded, tidied
from labelstore.kinds.base import (
    Answers,
    BadRowsError,
    Kind,
    Typed,
    refuse_long,
    single_strings,
    where_different,
)
from labelstore.kinds.class_list import MAX_NAME_LENGTH, ClassList
from labelstore.records import NONE, Mask


class ClassKind(Kind):
    shape = "classes"

    def encode(self, typed: Typed, classes: ClassList, case: str | None = None) -> Answers:
        given = Coded.of(single_strings(typed.labels))
        first_names, classes = match_classes(given, typed.counted, classes, case)
        if self.ordered:
            classes.require_order()
        return Answers(given.respelled(first_names), where_different(given, first_names), classes)

    def renamed(self, values: pa.Array, names: dict[str, str]) -> pa.Array:
        return to_strings([names.get(value, value) for value in values.to_pylist()])


def match_classes(
    given: Coded, counted: Mask, classes: ClassList, case: str | None
) -> tuple[pa.Array, ClassList]:
    """The first name of the class that each given text means, and the list with new ones added."""
    refuse_long(given, MAX_NAME_LENGTH, "label")
    spelled = Coded.of(tidied(given.texts))
    tidy = given.respelled(spelled.decoded())
    names, counts = tidy.texts.to_pylist(), tidy.take(counted).counts().tolist()
    classes = classes.admit({n: c for n, c in zip(names, counts, strict=True) if c}, case)

    matches = [classes.match(name, case) for name in names]
    first_names = to_strings([entry.first_name if entry else None for entry in matches])
    unknown = counted & (tidy.codes != NONE) & (tidy.respelled(first_names).codes == NONE)
    if unknown.any():
        raise BadRowsError(unknown, lambda row: classes.why_unknown(names[tidy.codes[row]]))
    return first_names.take(to_arrow(spelled.codes, spelled.codes == NONE)), classes
