"""Any number of classes per answer. A value is a sorted JSON array of their names."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import text_scalar, to_arrow, to_numpy, to_strings
from labelstore.class_list import ClassList
from labelstore.kernels.coding import Coded, row_keys
from labelstore.kinds.classes import ClassKind, match_classes
from labelstore.kinds.parsing import is_list
from labelstore.protocols.kind import AnswerForm, Answers, BadRowsError, FirstFile, Typed
from labelstore.records import NONE, Codes, Consensus, Floats, Measures, MethodOptions, Votes

if TYPE_CHECKING:
    from labelstore.protocols.card import CardLayout
    from labelstore.protocols.exports import Exports


class SetKind(ClassKind):
    """A set is a yes or no for each class, so it shares the methods and models of classes."""

    examples = (["ash"], ["ash", "elm"], ["fir"])
    answer_form = AnswerForm.SEVERAL

    def encode(self, typed: Typed, classes: ClassList, case: str | None = None) -> Answers:
        n_rows = len(typed.labels)
        if is_list(typed.labels):
            first_rows = np.arange(n_rows)
            answer = row = first_rows.repeat(to_numpy(pc.list_value_length(typed.labels)))
            ticks = Coded.of(pc.list_flatten(typed.labels))
        else:
            row, ticks = np.arange(n_rows), Coded.of(typed.labels)
            first_rows, answer = _in_order_of_appearance(typed.submissions())
        try:
            first_names, classes = match_classes(ticks, typed.counted[row], classes, case)
        except BadRowsError as bad:
            rows, cause = row[bad.rows], bad.cause
            tick_of = dict(zip(rows.tolist(), np.flatnonzero(bad.rows).tolist(), strict=True))
            raise BadRowsError(np.isin(range(n_rows), rows), lambda r: cause(tick_of[r])) from None

        matched = ticks.respelled(first_names)
        values = set_texts(answer, matched, len(first_rows))
        as_typed = set_texts(answer, ticks, len(first_rows))
        if is_list(typed.labels):
            skipped = to_numpy(typed.labels.is_null())
        else:
            skipped = np.bincount(answer[matched.codes != NONE], minlength=len(first_rows)) == 0
        every = np.arange(len(first_rows))
        raw = as_typed.take(to_arrow(every, to_numpy(pc.equal(as_typed, values))))
        return Answers(Coded.of(values.take(to_arrow(every, skipped))), raw, classes, first_rows)

    def check_first_file(self, file: FirstFile) -> list[str]:
        return []

    def total_probability(self, probabilities: Floats) -> Floats:
        # Classes do not exclude each other, so their probabilities may add up to anything.
        return np.ones(len(probabilities), probabilities.dtype)

    def parse(self, labels: Sequence[str | Sequence[str]]) -> pa.Array:
        sets = [_names(label) if isinstance(label, str) else list(label) for label in labels]
        return pa.array(sets, pa.list_(pa.large_string()))

    def renamed(self, values: pa.Array, names: dict[str, str]) -> pa.Array:
        def respelled(value: str) -> str:
            members = _array_members(value)
            if value in names or members is None:  # A class's own name is a value too.
                return names.get(value, value)
            return set_text(names.get(name, name) for name in members)

        return to_strings([respelled(value) for value in values.to_pylist()])

    def classes_in(self, values: Sequence[str]) -> set[str]:
        return {name for value in values for name in set_members(value)}

    def as_given(self, labels: pa.ChunkedArray, originals: Callable[[pa.ChunkedArray], Any]) -> Any:
        distinct = Coded.of(labels)
        sets = [set_members(text) for text in distinct.texts.to_pylist()]
        names = sorted(set().union(*sets))
        given = dict(
            zip(names, originals(pa.chunked_array([to_strings(names)])).tolist(), strict=True)
        )
        return [
            None if code == NONE else [given[name] for name in sets[code]]
            for code in distinct.codes.tolist()
        ]

    def members(self, texts: pa.Array, n_classes: int) -> pa.ListArray:
        code = {name: index for index, name in enumerate(texts[:n_classes].to_pylist())}
        sets = [
            sorted(map(code.__getitem__, set_members(t))) for t in texts[n_classes:].to_pylist()
        ]
        offsets = np.cumsum([0] * (n_classes + 1) + [len(s) for s in sets], dtype=np.int32)
        members = np.array([member for members in sets for member in members], np.int32)
        return pa.ListArray.from_arrays(to_arrow(offsets), to_arrow(members))

    def aggregate(
        self, method: str, votes: Votes, gold: Codes, options: MethodOptions
    ) -> Consensus:
        from labelstore.kinds.sets import consensus

        self.check_method(method)
        return consensus.aggregate(method, votes, gold, options)

    def measure(
        self, votes: Votes, everyone: Votes, gold: Codes, options: MethodOptions
    ) -> Measures:
        from labelstore.kinds.sets import measures

        return measures.measure(votes, everyone, gold, options)

    @property
    def card(self) -> CardLayout:
        from labelstore.kinds.sets.card import SetCard

        return SetCard(self)

    @property
    def exports(self) -> Exports:
        from labelstore.kinds.sets.exports import SetExports

        return SetExports(self)


MULTILABEL = SetKind("multilabel", implied=True)


def _names(text: str) -> list[str]:
    """A set typed as a JSON array, or as names between commas."""
    members = _array_members(text)
    return text.split(",") if members is None else members


def _array_members(text: str) -> list[str] | None:
    """As `set_members`, for a text that may be anything. None if it is no JSON array."""
    with suppress(ValueError):
        if isinstance(names := set_members(text), list):
            return [str(name) for name in names]
    return None


def set_members(text: str) -> list[str]:
    """The names of the classes in a stored set. This is the inverse of `set_text`."""
    names: list[str] = json.loads(text)
    return names


def set_text(names: Iterable[str]) -> str:
    return json.dumps(sorted(set(names)), ensure_ascii=False, separators=(",", ":"))


def _in_order_of_appearance(keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
    """The first row with each key, and each row's group."""
    _, first_rows, group = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first_rows)
    return first_rows[order], np.argsort(order)[group]


def set_texts(answer: NDArray[np.int64], ticks: Coded, n_answers: int) -> pa.Array:
    """Each answer's ticks as a sorted JSON array."""
    by_name = to_numpy(pc.sort_indices(ticks.texts)).astype(np.int64)
    names = ticks.texts.take(to_arrow(by_name)).to_pylist()
    quoted = to_strings([json.dumps(name, ensure_ascii=False) for name in names])
    ticked = ticks.codes != NONE
    answer, rank = answer[ticked], np.argsort(by_name)[ticks.codes[ticked]]
    _, distinct = np.unique(row_keys(answer, rank), return_index=True)
    offsets = np.searchsorted(answer[distinct], np.arange(n_answers + 1))
    lists = pa.LargeListArray.from_arrays(to_arrow(offsets), quoted.take(to_arrow(rank[distinct])))
    opening, closing, comma, nothing = map(text_scalar, ("[", "]", ",", ""))
    return pc.binary_join_element_wise(opening, pc.binary_join(lists, comma), closing, nothing)
