"""One class per answer, with or without an order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa

from labelstore.arrays import to_arrow, to_strings
from labelstore.class_list import MAX_NAME_LENGTH, ClassList
from labelstore.errors import InputError
from labelstore.kernels.coding import Coded, tidied
from labelstore.kinds.classes.registry import METHODS
from labelstore.kinds.parsing import refuse_long, single_strings, where_different
from labelstore.plugins import Registry
from labelstore.protocols.kind import Answers, BadRowsError, FirstFile, Kind, Typed
from labelstore.records import NONE, Codes, Consensus, Floats, Mask, Measures, MethodOptions, Votes

if TYPE_CHECKING:
    from labelstore.protocols.card import CardLayout
    from labelstore.protocols.exports import Exports
    from labelstore.protocols.learning import Learner


class ClassKind(Kind):
    examples: ClassVar[tuple[Any, ...]] = ("1", "2", "3")
    content_forms = ("features", "images", "texts")

    def encode(self, typed: Typed, classes: ClassList, case: str | None = None) -> Answers:
        given = Coded.of(single_strings(typed.labels))
        first_names, classes = match_classes(given, typed.counted, classes, case)
        self.check_classes(classes)
        return Answers(given.respelled(first_names), where_different(given, first_names), classes)

    def check_first_file(self, file: FirstFile) -> list[str]:
        # A multi-label file with a row for each tick looks like people changing their minds.
        several, pairs = file.count_pairs()
        if several >= 20 and several > 0.05 * pairs:
            raise InputError(
                f"{file.name}: in {several:,} of {pairs:,} cases a person gave an item several "
                "labels, with no times to order them. Nothing was imported. Pass --kind multilabel "
                "if each row is a tick, or --kind class to count each person's last row."
            )
        counts = file.values.counts()
        mostly_rare = 2 * (counts == 1).sum() > len(counts) > max(12, counts.sum() / 5)
        if file.has_counts or not mostly_rare:
            return []
        return [
            "Most of these classes were given only once. If the answers are typed text, import "
            "them into a new task with --kind text."
        ]

    def declare_classes(self, classes: ClassList, names: Sequence[str]) -> ClassList:
        return classes.declare(names)

    def renamed(self, values: pa.Array, names: dict[str, str]) -> pa.Array:
        return to_strings([names.get(value, value) for value in values.to_pylist()])

    def check_classes(self, classes: ClassList) -> None:
        if self.ordered:
            classes.require_order()

    def check_predictions(self) -> None:
        pass

    def total_probability(self, probabilities: Floats) -> Floats:
        totals: Floats = probabilities.sum(axis=1)
        return totals

    @property
    def methods(self) -> Registry[Any]:
        return METHODS

    fallback_methods = ("bwa", "dawid-skene", "majority")

    def best_machine(self, people: Votes, everyone: Votes, gold: Codes) -> int | None:
        from labelstore.aggregators import machines

        return machines.best_alone(self, people, everyone, gold) if people.n_classes else None

    def aggregate(
        self, method: str, votes: Votes, gold: Codes, options: MethodOptions
    ) -> Consensus:
        from labelstore.kinds.classes import consensus

        self.check_method(method)
        return consensus.aggregate(method, votes, gold, options)

    def measure(
        self, votes: Votes, everyone: Votes, gold: Codes, options: MethodOptions
    ) -> Measures:
        from labelstore.kinds.classes import measures

        return measures.measure(votes, everyone, gold, options)

    @property
    def learner(self) -> Learner:
        from labelstore.kinds.classes import learning

        return learning

    @property
    def card(self) -> CardLayout:
        from labelstore.kinds.classes.card import ClassCard

        return ClassCard(self)

    @property
    def exports(self) -> Exports:
        from labelstore.kinds.classes.exports import ClassExports

        return ClassExports(self)


CLASS, ORDINAL = ClassKind("class", implied=True), ClassKind("ordinal", ordered=True)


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
