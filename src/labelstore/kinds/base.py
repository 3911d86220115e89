"""What every kind of label can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import look_up, to_arrow, to_numpy, to_strings
from labelstore.errors import InputError
from labelstore.kernels.coding import Coded
from labelstore.kernels.hashing import text_keys
from labelstore.kinds.class_list import ClassList
from labelstore.records import Codes, Labels, Mask


class BadRowsError(InputError):
    """Some rows cannot be used. Whoever knows their file adds where they are."""

    def __init__(self, rows: Mask, cause: Callable[[int], str]) -> None:
        super().__init__(cause(int(rows.argmax())))
        self.rows = rows
        self.cause = cause


@dataclass(frozen=True)
class Typed:
    """Answers as people gave them, a row each."""

    labels: pa.Array | pa.ChunkedArray
    """Strings, or lists of strings."""
    counted: Mask
    """A row that its platform rejected adds no class and breaks no class list."""
    submissions: Callable[[], NDArray[np.int64]]
    """Per row: a key that the rows of one submission share."""


@dataclass(frozen=True)
class Answers:
    """Answers as they are stored."""

    values: Coded
    """Classes appear under their first names. NONE is a skip."""
    raw: pa.Array | None
    """What was typed, where that differs from the value."""
    classes: ClassList
    """The task's classes, with those that these answers add."""
    rows: NDArray[np.int64] | None = None
    """Where several rows make one answer: the first row of each."""


@dataclass(frozen=True)
class Kind(ABC):
    name: str
    ordered: bool = False

    shape: ClassVar[str]
    """Names the modules that aggregate, measure and learn this kind: classes, sets or texts."""
    has_classes: ClassVar[bool] = True
    takes_several: ClassVar[bool] = False
    """Whether an answer may name several classes."""
    strategies: ClassVar[tuple[str, ...]] = (
        "consensus", "nda", "assisted", "votes", "all-votes", "random", "weighted",
    )  # fmt: skip
    """The values that the setting `labels` may take."""
    split_rules: ClassVar[tuple[str, ...]] = ("hash",)

    @abstractmethod
    def encode(self, typed: Typed, classes: ClassList, case: str | None = None) -> Answers:
        """Turn what people typed into values. Raises BadRowsError."""

    def parse(self, labels: Sequence[str | Sequence[str]]) -> pa.Array:
        """Labels from a command line or a call, as `encode` takes them."""
        if not all(isinstance(label, str) for label in labels):
            raise InputError(f"A label of a {self.name} task is one string.")
        return to_strings([str(label) for label in labels])

    def renamed(self, values: pa.Array, names: dict[str, str]) -> pa.Array:
        """Values with each class called as `names` says."""
        return values

    def classes_in(self, values: Sequence[str]) -> set[str]:
        """The classes that these values name."""
        return set(values)

    def label_space(self, labels: pa.Array, classes: ClassList) -> tuple[Labels, Codes]:
        """Codes for the classes and these labels that follow from their text, and each's code."""
        active = classes.active(by_rank=self.ordered)
        keys = text_keys(to_strings([entry.first_name for entry in active]))
        order = np.arange(len(active)) if self.ordered else np.argsort(keys)
        names = to_strings([active[index].name for index in order])

        coded = Coded.of(pa.concat_arrays([names, labels.cast(pa.large_string())]))
        answers = coded.texts[len(names) :]
        answer_keys = text_keys(answers)
        by_key = np.argsort(answer_keys)
        texts = pa.concat_arrays([names, answers.take(to_arrow(by_key))])
        code = np.concatenate([np.arange(len(names)), len(names) + np.argsort(by_key)])
        space = Labels(
            texts,
            np.concatenate([keys[order], answer_keys[by_key]]),
            len(names),
            self.ordered,
            self.members(texts, len(names)),
        )
        return space, look_up(coded.codes[len(names) :], code.astype(np.int32))

    def members(self, texts: pa.Array, n_classes: int) -> pa.ListArray | None:
        """`Labels.members` for these texts, of which the first are the classes."""
        return None

    @property
    def measures(self) -> ModuleType:
        """The module with this kind's agreement statistics."""
        return import_module(f"labelstore.kinds.measures.{self.shape}")


def refuse_long(column: Coded, limit: int, what: str) -> None:
    lengths = to_numpy(pc.utf8_length(column.texts))
    if (lengths > limit).any():
        raise BadRowsError(
            column.rows_with(lengths > limit),
            lambda row: (
                f"the {what} has {lengths[column.codes[row]]:,} characters, past the limit of "
                f"{limit:,}. Check that the column is the right one."
            ),
        )


def single_strings(labels: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A column of strings, from one that may hold lists of at most one."""
    if not is_list(labels):
        return labels
    lengths = to_numpy(pc.list_value_length(labels))
    if (lengths > 1).any():
        raise BadRowsError(
            lengths > 1,
            lambda row: (
                f"{labels[row].as_py()} is several labels, where the task takes one. "
                "Import such answers into a task of their own, with --kind multilabel."
            ),
        )
    return pc.list_flatten(labels).take(to_arrow(np.cumsum(lengths) - 1, lengths == 0))


def is_list(labels: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_list(labels.type) or pa.types.is_large_list(labels.type))


def where_different(typed: Coded, values: pa.Array) -> pa.Array | None:
    """Each row's typed text, or NULL where it equals the value given for that text."""
    differs = ~to_numpy(pc.equal(typed.texts, values))
    if not differs.any():
        return None
    return typed.texts.take(to_arrow(typed.codes, ~typed.rows_with(differs)))
