"""What every kind of label can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import look_up, to_arrow, to_numpy, to_strings
from labelstore.class_list import Class, ClassList
from labelstore.errors import InputError
from labelstore.kernels.coding import Coded
from labelstore.kernels.hashing import text_keys
from labelstore.records import (
    NONE,
    Codes,
    Consensus,
    Labels,
    Mask,
    Measures,
    MethodOptions,
    Offsets,
    Votes,
)

if TYPE_CHECKING:
    from labelstore.plugins import Registry
    from labelstore.protocols.card import CardLayout
    from labelstore.protocols.exports import Exports
    from labelstore.protocols.learning import Learning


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

    def same(self, first: pa.Array, second: pa.Array, options: MethodOptions) -> Mask:
        """Row by row, whether two labels are the same answer."""
        return to_numpy(pc.equal(first, second))

    def as_given(self, labels: pa.ChunkedArray, originals: Callable[[pa.ChunkedArray], Any]) -> Any:
        """Labels as a column of a frame. `originals` turns texts into the caller's own values."""
        return originals(labels)

    def check_classes(self, classes: ClassList) -> None:
        """Raises InputError if a task of this kind cannot have these classes."""
        raise InputError(f"A {self.name} task has no classes.")

    def listed(self, classes: ClassList) -> list[Class]:
        """The task's classes, in the order in which people see them."""
        return classes.active(by_rank=self.ordered)

    # Consensus and agreement. A kind imports this code when it is called, since it loads Numba.

    @property
    @abstractmethod
    def methods(self) -> Registry[Any]:
        """It must have `auto` and `majority`."""

    def check_method(self, method: str) -> None:
        if method not in self.methods:
            raise InputError(
                f"{method!r} is not a method for {self.name} labels. "
                f"Choose one of: {', '.join(sorted(self.methods))}."
            )

    @abstractmethod
    def aggregate(
        self, method: str, votes: Votes, gold: Codes, options: MethodOptions
    ) -> Consensus:
        """Each item's consensus. `gold` holds each item's known label, or NONE."""

    def right_items(
        self, method: str, votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets]
    ) -> NDArray[np.integer]:
        """The items of the folds that get their gold label when their fold's gold is hidden."""
        right = []
        for hidden in folds:
            known = gold.copy()
            known[hidden] = NONE
            label = self.aggregate(method, votes, known, options).label
            right.append(hidden[label[hidden] == gold[hidden]])
        return np.concatenate(right)

    @abstractmethod
    def measure(
        self, votes: Votes, everyone: Votes, gold: Codes, options: MethodOptions
    ) -> Measures:
        """Agreement among people's `votes`. `everyone` adds the machines'."""

    def agreement_split(self, votes: Votes, options: MethodOptions) -> NDArray[np.int8]:
        """Each item's index into SPLITS. Needed only if `split_rules` has `agreement`."""
        raise NotImplementedError

    # Models, review and exports

    @property
    @abstractmethod
    def learner(self) -> Learning: ...

    @property
    @abstractmethod
    def card(self) -> CardLayout: ...

    @property
    @abstractmethod
    def exports(self) -> Exports: ...
