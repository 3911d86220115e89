"""What a kind of label provides. Code outside `kinds/` knows a kind only through this interface.

To add a kind, subclass `Kind`, write its abstract members, and register an instance in the entry
point group `labelstore.kinds`. Override the other members where their defaults do not fit.

An answer passes through a kind in this order:

1. An importer reads it from a file, in the kind's `answer_form`.
2. `encode` turns it into a value: the one string under which the store keeps that answer.
3. `label_space` gives each distinct value an integer code, and `aggregate` and `measure` work on
   those codes.
4. `learner` trains models on the labels, `card` shows them for review, and `exports` writes them.

Every import loads the kind's module. Import Numba, SciPy, pandas and PyTorch inside the members
that use them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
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
from labelstore.plugins import KINDS, Registry
from labelstore.protocols.card import CardLayout
from labelstore.protocols.exports import Exports
from labelstore.records import (
    NONE,
    Codes,
    Consensus,
    Floats,
    Labels,
    Mask,
    Measures,
    MethodOptions,
    Offsets,
    Votes,
)

if TYPE_CHECKING:
    from labelstore.protocols.learning import Learner


class AnswerForm(StrEnum):
    """How answers are written in a file. This is all that importers know about a kind."""

    ONE = "one value"
    SEVERAL = "several values"
    FREE_TEXT = "free text"


class BadRowsError(InputError):
    """Some rows cannot be used. The import adds their file and line, or sets them aside.

    `rows` marks them, and `cause` gives the cause and remedy for the row at a position.
    """

    def __init__(self, rows: Mask, cause: Callable[[int], str]) -> None:
        super().__init__(cause(int(rows.argmax())))
        self.rows = rows
        self.cause = cause


@dataclass(frozen=True)
class Typed:
    """Answers as people gave them, one in each row."""

    labels: pa.Array | pa.ChunkedArray
    """Strings, or lists of strings. NULL or a blank string is a skip."""
    counted: Mask
    """False for a row that its platform rejected. Such a row must not add a class."""
    submissions: Callable[[], NDArray[np.int64]]
    """Computes a key for each row. Rows that one person sent in together have the same key."""


@dataclass(frozen=True)
class Answers:
    """Answers as they are stored."""

    values: Coded
    """Each answer's value, or NONE for a skip. A class appears under its first name."""
    raw: pa.Array | None
    """What was typed, where that differs from the value."""
    classes: ClassList
    """The task's classes, with those that these answers add."""
    rows: NDArray[np.int64] | None = None
    """If several rows can make one answer, the first row of each answer."""


@dataclass(frozen=True)
class FirstFile:
    """A file of a task's first import, encoded by a kind that the user did not name."""

    name: str
    values: Coded
    has_counts: bool
    """Whether one row may stand for many votes."""
    count_pairs: Callable[[], tuple[int, int]]
    """Counts the item-annotator pairs with different answers that no time orders, and all pairs."""


@dataclass(frozen=True)
class Kind(ABC):
    """One kind of label. It holds no state, and all tasks of the kind share one instance."""

    name: str
    """The name in the registry, which is also the value of `--kind`."""
    ordered: bool = False
    """Whether its classes have an order."""
    implied: bool = False
    """Whether a first import without `--kind` chooses this kind for answers in its form."""

    examples: ClassVar[tuple[Any, ...]]
    """Three or more different answers, from which the shared checks simulate a crowd."""
    answer_form: ClassVar[AnswerForm] = AnswerForm.ONE
    """The form in which importers read this kind's answers."""
    content_forms: ClassVar[tuple[str, ...]] = ()
    """What its models can read, of `features`, `images` and `texts`."""
    strategies: ClassVar[tuple[str, ...]] = (
        "consensus", "nda", "assisted", "votes", "all-votes", "random", "weighted",
    )  # fmt: skip
    """The values that the setting `labels` may take."""
    split_rules: ClassVar[tuple[str, ...]] = ("hash",)
    """The rules by which items may be put into splits."""

    # Reading answers

    @abstractmethod
    def encode(self, typed: Typed, classes: ClassList, case: str | None = None) -> Answers:
        """Turn what people typed into values, so that two spellings of one answer get one value.

        `case` is the option `--case`. A kind without classes hands `classes` back unchanged.
        Raise BadRowsError for rows that cannot be read; the import may call again without them.
        """

    def check_first_file(self, file: FirstFile) -> list[str]:
        """Check that an implied kind fits the file. Returns warnings, or raises InputError."""
        return []

    def can_become(self, other: Kind) -> bool:
        """Whether `--kind` may change a task to the other kind, which keeps the stored values."""
        return type(other) is type(self)

    def parse(self, labels: Sequence[str | Sequence[str]]) -> pa.Array:
        """Turn labels from a command line or a Python call into the column that `encode` takes."""
        if not all(isinstance(label, str) for label in labels):
            raise InputError(f"A label of a {self.name} task is one string.")
        return to_strings([str(label) for label in labels])

    def label_space(self, labels: pa.Array, classes: ClassList) -> tuple[Labels, Codes]:
        """Number the classes, then the other values. Returns that, and each label's code.

        Codes follow from the texts, so results do not depend on the order of import.
        """
        active = self.listed(classes)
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
        """If a value can name several classes, each text's class codes. The classes come first."""
        return None

    def same(self, first: pa.Array, second: pa.Array, options: MethodOptions) -> Mask:
        """Row by row, whether two labels are the same answer. NULL is the same as nothing.

        Override this where different values can mean one answer, such as two nearly equal boxes.
        """
        return to_numpy(pc.equal(first, second))

    def is_exact(self, options: MethodOptions) -> bool:
        """Whether `same` is plain equality under these options, so that SQL can do without it."""
        return type(self).same is Kind.same

    def as_given(self, labels: pa.ChunkedArray, originals: Callable[[pa.ChunkedArray], Any]) -> Any:
        """Labels as a column of a frame. `originals` turns texts into the caller's own values."""
        return originals(labels)

    # Classes. A kind without classes needs none of these.

    def declare_classes(self, classes: ClassList, names: Sequence[str]) -> ClassList:
        """The task's classes after `--classes` has listed these names."""
        raise InputError(f"A {self.name} task has no classes. Leave out --classes.")

    def check_classes(self, classes: ClassList) -> None:
        """Raise InputError if a task of this kind cannot have these classes."""
        raise InputError(f"A {self.name} task has no classes.")

    def listed(self, classes: ClassList) -> list[Class]:
        """The task's classes, in the order in which people see them."""
        return classes.active(by_rank=self.ordered)

    def renamed(self, values: pa.Array, names: dict[str, str]) -> pa.Array:
        """The values after each class has been renamed as `names` says."""
        return values

    def classes_in(self, values: Sequence[str]) -> set[str]:
        """The classes that these values name."""
        return set(values)

    def check_predictions(self) -> None:
        """Raise InputError unless an outside model's probability of each class can be attached."""
        raise InputError(
            f"A model's answers in a {self.name} task are votes. "
            "Add them with `import --source machine`."
        )

    def total_probability(self, probabilities: Floats) -> Floats:
        """For each row of attached [item, class] probabilities, the total that must be 1."""
        return np.ones(len(probabilities), probabilities.dtype)

    # Consensus and agreement

    @property
    @abstractmethod
    def methods(self) -> Registry[Any]:
        """The kind's consensus methods, which must include `auto` and `majority`."""

    def check_method(self, method: str) -> None:
        """Raise InputError if the kind has no method of this name."""
        if method not in self.methods:
            raise InputError(
                f"{method!r} is not a method for {self.name} labels. "
                f"Choose one of: {', '.join(sorted(self.methods))}."
            )

    fallback_methods: ClassVar[tuple[str, ...]] = ("majority",)
    """The simpler methods that `auto` gives way to if gold shows one to be clearly better."""

    def method_settings(self, method: str) -> tuple[str, ...]:
        """The settings that only this method reads. Every run asks, so it must not load Numba."""
        return ()

    def strategy_methods(self, strategy: str) -> dict[str, str]:
        """The further consensus labels that a strategy trains on: each step's name and method."""
        return {}

    def best_machine(self, people: Votes, everyone: Votes, gold: Codes) -> int | None:
        """The machine that should label alone where no person voted, if there is one."""
        return None

    @abstractmethod
    def aggregate(
        self, method: str, votes: Votes, gold: Codes, options: MethodOptions
    ) -> Consensus:
        """Each item's consensus under the named method. `gold` has each item's code, or NONE.

        The result must not depend on the order of the votes. There may be no votes, items without
        votes, and anonymous votes. A label that nobody gave goes in `Consensus.new_texts`.
        """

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
        """The agreement figures of items, annotators and the task. An undefined figure is NaN.

        `votes` are those of people, and `everyone` also has the votes of machines.
        """

    def agreement_split(self, votes: Votes, options: MethodOptions) -> NDArray[np.int8]:
        """Each item's index into SPLITS. Needed only if `split_rules` has `agreement`."""
        raise NotImplementedError

    # Models, review and exports

    @property
    def learner(self) -> Learner:
        """Trains models on the labels, and uses them to flag labels that may be wrong."""
        from labelstore.protocols.learning import NoModels

        return NoModels()

    @property
    def card(self) -> CardLayout:
        """Shows an item's votes and label on the review page."""
        return CardLayout(self)

    @property
    def exports(self) -> Exports:
        """Turns labels into the columns of an export."""
        return Exports(self)


def implied_kind(form: AnswerForm) -> Kind:
    """The kind of a new task whose first file has this form. Built-in kinds are asked first."""
    kinds = map(KINDS.load, KINDS)
    return next(kind for kind in kinds if kind.implied and kind.answer_form is form)
