"""The base class of an annotation platform's importer, and the answers that it can return."""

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


class FreeText(str):
    """An answer that the platform says was typed, not chosen."""

    __slots__ = ()


class MultipleChoice(list[str]):
    """An answer that the platform says could have held several labels, even if it holds one."""


@dataclass(frozen=True)
class Unusable:
    """An answer that is neither a class nor a text. `what` is its name, such as "boxes"."""

    what: str


class Parts(dict[str, "RawAnswer"]):
    """Answers about parts of an item, such as regions. Each part is an item of its own."""


RawAnswer = str | list[str] | Unusable | Parts | None


@dataclass(slots=True)
class Submission:
    """What one person, or one model, sent in about one item. Ids and times may have any type."""

    item: Any
    annotator: Any
    """None for an anonymous submission."""
    answers: dict[str, RawAnswer]
    """The answer to each question, by the question's name. None is a skip."""
    fields: Mapping[str, Any]
    """The item's own data, in which its text or image, or another id, may be found."""
    time: Any = None
    id: Any = None
    """The platform's id for the submission, by which a later export's copy is recognised."""
    rejected: str | None = None
    """Why the platform does not count it. The row is stored, but is no vote."""
    machine: bool = False
    gold: Mapping[str, RawAnswer] = field(default_factory=dict)


class Platform(ABC):
    """Reads one export of an annotation platform.

    A subclass sets `title`, `item` and `annotator`, and writes `recognises` and `submissions`.
    Register the class in the entry point group `labelstore.importers`, under the name that
    `--format` is to take. Decoding the file, choosing the question, parsing times and reporting
    bad rows are done for it.
    """

    title: ClassVar[str]
    """The platform's name in messages."""
    item: ClassVar[str]
    """The field that identifies an item, as the import reports it."""
    annotator: ClassVar[str]
    """The field that identifies an annotator, as the import reports it."""
    columns: ClassVar[tuple[str, ...]] = ()
    """The platform's own columns. Records use these spellings, whatever their case in a table."""
    joiner: ClassVar[str | None] = None
    """What the platform puts between several ticks in one cell."""
    branches: ClassVar[bool] = False
    """Whether a submission that lacks the question was never asked it. Otherwise it is a skip."""
    packs_items: ClassVar[bool] = False
    """Whether one record often holds several items, in numbered fields."""

    def __init__(
        self, name: str, table: Table, options: ReadOptions, remembered: Mapping[str, str]
    ) -> None:
        self.table, self.options, self.remembered = table, options, remembered
        self.mapping = {"format": name, "item": self.item, "annotator": self.annotator}
        """How the file is read. The task's next import gets this back as `remembered`."""
        self.question = options.question or options.label or remembered.get("question")
        """The question that the user named, now or at an earlier import."""
        self.titles: dict[str, str] = {}
        """Each question's wording, where it has one beside its name."""
        self.needed: list[str] | None = None
        """The columns to read, if not all."""
        self.tally: Counter[str] = Counter()
        """Notes for the user, each with the number of times that it applied."""
        self.prepare()

    @classmethod
    @abstractmethod
    def recognises(cls, table: Table) -> bool:
        """Whether the table is this platform's export. It is asked of most files, so be strict."""

    @abstractmethod
    def submissions(self, record: Record) -> Iterable[Submission]:
        """The submissions in one row or JSON object. It may be given a record more than once.

        A LookupError, TypeError, AttributeError or ValueError is reported as a bad row.
        """

    @classmethod
    def variant(cls, table: Table) -> type["Platform"]:
        """The class that reads this table, where a platform has several layouts of export."""
        return cls

    def prepare(self) -> None:  # noqa: B027
        """Look at the header and the first rows of `table`, before any record is read."""


def has_columns(table: Table, *names: str) -> bool:
    """Whether the table has all these columns, ignoring case and punctuation."""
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


def as_answer(value: Any) -> RawAnswer:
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


def form_answers(form: Mapping[str, Any], prefix: str = "") -> dict[str, RawAnswer]:
    """The fields of Amazon's crowd forms, which nest: `{"animal": {"label": "cat"}}`."""
    answers: dict[str, RawAnswer] = {}
    for name, value in form.items():
        answer = as_answer(value)
        if isinstance(value, dict) and isinstance(answer, Unusable):
            answers |= form_answers(value, f"{prefix}{name}.")
        elif not prefix.endswith("inputImageProperties."):
            answers[prefix + name] = answer
    return answers
