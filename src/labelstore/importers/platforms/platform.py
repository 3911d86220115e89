"""What a platform's module provides: its records as submissions."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import orjson

from labelstore.importers.cells import typed
from labelstore.importers.names import key
from labelstore.importers.reading import ReadOptions
from labelstore.importers.tables.table import Record, Table


class Text(str):
    """An answer that the platform says was typed, not chosen."""

    __slots__ = ()


class Ticks(list[str]):
    """An answer that the platform says could have held several labels, even if it holds one."""


@dataclass(frozen=True)
class Unusable:
    """An answer that is neither a class nor a text. `what` is its name, such as "boxes"."""

    what: str


class Parts(dict[str, "Answer"]):
    """Answers about parts of an item, such as regions. Each part is an item of its own."""


Answer = str | list[str] | Unusable | Parts | None


@dataclass(slots=True)
class Submission:
    """What one person, or one model, sent in about one item."""

    item: Any
    annotator: Any
    answers: dict[str, Answer]
    fields: Mapping[str, Any]
    """The item's own data, in which its text or image, or another id, may be found."""
    time: Any = None
    id: Any = None
    rejected: str | None = None
    machine: bool = False
    gold: Mapping[str, Answer] = field(default_factory=dict)


class Platform(ABC):
    """One export being read. A record of another shape may raise any lookup or type error."""

    name: ClassVar[str]
    title: ClassVar[str]
    item: ClassVar[str]
    annotator: ClassVar[str]
    columns: ClassVar[tuple[str, ...]] = ()
    """The platform's own columns, whose names are matched in any case."""
    joiner: ClassVar[str | None] = None
    """What the platform puts between several ticks in one cell."""
    branches: ClassVar[bool] = False
    """Whether a submission without the question was never asked it, rather than skipped it."""
    packs_items: ClassVar[bool] = False
    """Whether one record often holds several items, in numbered fields."""

    def __init__(self, table: Table, options: ReadOptions, remembered: Mapping[str, str]) -> None:
        self.table, self.options, self.remembered = table, options, remembered
        self.mapping = {"format": self.name, "item": self.item, "annotator": self.annotator}
        self.question = options.question or options.label or remembered.get("question")
        """As the user named it, now or at an earlier import."""
        self.titles: dict[str, str] = {}
        """Each question's wording, where it has one beside its name."""
        self.needed: list[str] | None = None
        """The columns to read, if not all."""
        self.tally: Counter[str] = Counter()
        """What the user should hear of, and how often it occurred."""
        self.prepare()

    @classmethod
    @abstractmethod
    def recognises(cls, table: Table) -> bool: ...

    @abstractmethod
    def submissions(self, record: Record) -> Iterable[Submission]: ...

    def prepare(self) -> None:  # noqa: B027
        """Look at the header and the first rows."""


def has_columns(table: Table, *names: str) -> bool:
    return set(map(key, names)) <= set(map(key, table.header))


def prefixed(table: Table, prefix: str) -> dict[str, str]:
    """The columns that start with a prefix, by the rest of their names."""
    size = len(prefix)
    return {name[size:]: name for name in table.header if name[:size].lower() == prefix.lower()}


def decoded(cell: Any) -> Any:
    """What a cell holds if that is a JSON array or object; otherwise the cell."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        try:
            return orjson.loads(cell)
        except orjson.JSONDecodeError:
            pass
    return cell


def as_answer(value: Any) -> Answer:
    """Any JSON value as an answer: a list of plain values is a set of ticks."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict):
        if value and all(isinstance(ticked, bool) for ticked in value.values()):
            return [name for name, ticked in value.items() if ticked]
        return Unusable(_marks(value)) if value else None
    if not isinstance(value, list):
        return typed(value)
    for member in value:
        if isinstance(member, dict | list):
            return Unusable(_marks(member))
    return [name for name in map(typed, value) if name]


def _marks(mark: Any) -> str:
    if isinstance(mark, list) or "start" in mark or "start_offset" in mark:
        return "spans"
    if "width" in mark:
        return "boxes"
    return "drawn marks" if "x" in mark or "points" in mark else "structured data"


def form_answers(form: Mapping[str, Any], prefix: str = "") -> dict[str, Answer]:
    """The fields of Amazon's crowd forms, which nest: `{"animal": {"label": "cat"}}`."""
    answers: dict[str, Answer] = {}
    for name, value in form.items():
        answer = as_answer(value)
        if isinstance(value, dict) and isinstance(answer, Unusable):
            answers |= form_answers(value, f"{prefix}{name}.")
        elif not prefix.endswith("inputImageProperties."):
            answers[prefix + name] = answer
    return answers
