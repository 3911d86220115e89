"""What an importer is asked, and what it hands back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from labelstore.protocols.kind import AnswerForm

NONE = "none"
UNANSWERED = "unanswered"
"""The value of `rejected` for a row that only says that its item exists."""


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about a file. Whatever is left out is found from its content."""

    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    item: str | None = None
    annotator: str | None = None
    label: str | None = None
    time: str | None = None
    gold: str | None = None
    """For `annotator`, `time` and `gold`, "none" means that no column is used."""
    dates: str | None = None
    """How to read 01/02/2024: "day-first" or "month-first"."""
    annotators: str | None = None
    """The annotators' columns in a wide sheet: names or patterns, with commas between."""
    annotator_from_file: bool = False
    question: str | None = None
    workflow: str | None = None
    """A Zooniverse workflow id, or `ID@VERSION` for one major version of it."""
    form: AnswerForm | None = None
    """The form of answers that the task takes, if its kind is known yet."""
    delimiter: str | None = None
    suggestions: bool = False
    skip_bad: bool = False


@dataclass(frozen=True)
class Reading:
    """The annotations of one file.

    Every batch has `row` (never falling), `item` and `label` (a string, or a list of strings for a
    set), and may have `annotator`, `time`, `platform_id`, `rejected`, `uncertain`, `machine`,
    `gold`, `text`, `image`, `count` (the row stands for so many votes) and `tick` (among sets: a
    lone label that may belong with others of its submission). `notes` and `set_aside` are complete
    once `batches` is exhausted.
    """

    format: str
    mapping: dict[str, str]
    form: AnswerForm
    """The form that the answers were asked for in, or else the form that the file shows."""
    batches: Iterator[pa.Table]
    notes: list[str]
    set_aside: list[str]
    locate: Callable[[int], str]
    reject: Callable[[int, str], None]
    """Stop at a bad row, given its cause and remedy; under `skip_bad`, set it aside instead."""
