"""From a file's rows to coded annotations and gold. Nothing here touches the store."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore import importers
from labelstore.arrays import table, to_arrow, to_numpy, whole
from labelstore.errors import InputError
from labelstore.importers import Reading, ReadOptions
from labelstore.kernels.coding import Coded, row_keys, tidy_codes
from labelstore.kernels.hashing import text_keys
from labelstore.kinds import Kind
from labelstore.kinds.base import Answers, BadRowsError, Typed, is_list
from labelstore.kinds.class_list import ClassList
from labelstore.progress import bar
from labelstore.records import NONE, Codes, Mask

_CARRIED = ("row", "time", "platform_id", "rejected", "uncertain", "machine")


@dataclass(frozen=True)
class File:
    name: str
    reading: Reading
    votes: pa.Table
    gold: pa.Table
    content: pa.Table
    """The rows that carry an item's text or image reference."""


@dataclass(frozen=True)
class Encoded:
    """A file's annotations, one for each row of `details`, and its gold."""

    file: File
    items: Coded
    annotators: Coded
    answers: Answers
    details: pa.Table
    """row, machine and uncertain, and those of time, platform_id and rejected that the file has."""
    gold_items: Coded
    gold_values: Coded

    @cached_property
    def may_not_count(self) -> Mask:
        """Per item of `items.texts`: whether it has a blank, rejected or repeated annotation."""
        doubtful = (self.answers.values.codes == NONE) | ~_is_null(self.details, "rejected")
        n_items = len(self.items.texts)
        marked = np.bincount(self.items.codes[doubtful], minlength=n_items) > 0
        who = self.annotators.codes
        if "platform_id" in self.details.column_names and (who == NONE).any():
            record = Coded.of(self.details["platform_id"]).codes
            record = np.where(record == NONE, NONE, record + len(self.annotators.texts))
            who = np.where(who == NONE, record, who)
        named = who != NONE
        pairs = np.sort((self.items.codes.astype(np.int64) << 32 | who)[named])
        marked[pairs[1:][pairs[1:] == pairs[:-1]] >> 32] = True
        return marked

    @cached_property
    def digest(self) -> str:
        """Equal for two files exactly when they hold the same annotations in the same order."""
        digest = hashlib.sha256()
        present = self.details.column_names
        texts = (Coded.of(self.details[n]) for n in ("platform_id", "rejected") if n in present)
        for column in (self.items, self.annotators, self.answers.values, *texts):
            digest.update(column.codes.data)
            digest.update(text_keys(column.texts).data)
        for name in ("time", "machine"):
            if name in present:
                digest.update(_numbers(self.details[name]).data)
        return digest.hexdigest()

    def locate(self, place: int) -> str:
        return self.file.reading.locate(self.details["row"][place].as_py())


def read(source: Any, options: ReadOptions, remembered: Mapping[str, str], machine: bool) -> File:
    name = source.name if isinstance(source, Path) else "a table"
    with bar(f"Reading {name}"):
        reading = importers.read(source, options, remembered)
        rows = _joined([batch for batch in reading.batches if len(batch)], name)
    columns = rows.column_names
    if options.format == "gold":
        return File(name, reading, rows[:0], rows.select(["row", "item", "label"]), rows[:0])

    answered = to_numpy(rows["answered"], True) if "answered" in columns else None
    votes = rows if answered is None else rows.filter(to_arrow(answered))
    for flag, everywhere in (("machine", machine), ("uncertain", False)):
        marked = to_numpy(votes[flag]) if flag in columns else np.zeros(len(votes), bool)
        votes = votes.drop_columns([flag] if flag in columns else [])
        votes = votes.append_column(flag, to_arrow(marked | everywhere))
    gold = rows[:0]
    if "gold" in columns:
        gold = table(row=rows["row"], item=rows["item"], label=rows["gold"])
        gold = gold.filter(rows["gold"].is_valid())
    references = [column for column in ("text", "image") if column in columns]
    content = rows.select(["row", "item", *references]) if references else rows[:0]
    return File(name, reading, votes, gold, content)


def encode(file: File, kind: Kind, classes: ClassList, case: str | None) -> Encoded:
    votes, items, annotators, answers = _encoded(file, file.votes, kind, classes, case)
    gold, gold_items, _, truths = _encoded(file, file.gold, kind, answers.classes, case)
    details = votes.select([name for name in _CARRIED if name in votes.column_names])
    answers = Answers(answers.values, answers.raw, truths.classes)
    one_each = _one_gold_each(file, gold, gold_items, truths.values)
    return Encoded(
        file,
        items,
        annotators,
        answers,
        details,
        gold_items.take(one_each),
        truths.values.take(one_each),
    )


def require_one_label_each(encoded: Encoded) -> None:
    """A row per tick looks like people changing their minds, which would keep one tick of each."""
    if not encoded.may_not_count.any():
        return
    values, details = encoded.answers.values.codes, encoded.details
    voted = (values != NONE) & (encoded.annotators.codes != NONE) & _is_null(details, "rejected")
    pair = row_keys(encoded.items.codes, encoded.annotators.codes)[voted]
    moment = _dense(details, "time")[voted]
    submission = row_keys(pair, moment)
    _, distinct = np.unique(row_keys(submission, values[voted]), return_index=True)
    again = submission[distinct][1:] == submission[distinct][:-1]
    several, pairs = len(np.unique(pair[distinct][1:][again])), len(np.unique(pair))
    if several >= 20 and several > 0.05 * pairs:
        raise InputError(
            f"{encoded.file.name}: in {several:,} of {pairs:,} cases a person gave an item several "
            "labels, with no times to order them. Nothing was imported. Pass --kind multilabel if "
            "each row is a tick, or --kind class to count each person's last row."
        )


def _encoded(
    file: File, rows: pa.Table, kind: Kind, classes: ClassList, case: str | None
) -> tuple[pa.Table, Coded, Coded, Answers]:
    """The rows that make an answer each, with their items, annotators and answers."""
    while True:
        items = tidy_codes(rows["item"])
        named = "annotator" in rows.column_names
        annotators = tidy_codes(rows["annotator"]) if named else Coded.missing(len(rows))
        is_gold = "machine" not in rows.column_names
        submissions = partial(_submissions, rows, items.codes, annotators.codes, is_gold)
        try:
            if (items.codes == NONE).any():
                raise BadRowsError(items.codes == NONE, lambda _: "the item is blank. Fill it in.")
            typed = Typed(rows["label"], _is_null(rows, "rejected"), submissions)
            answers = kind.encode(typed, classes, case)
            break
        except BadRowsError as bad:
            rows = _set_aside(file.reading.reject, rows, bad)
        except InputError as error:
            raise InputError(f"{file.name}: {error} Nothing was imported.") from None
    if answers.rows is None:
        return rows, items, annotators, answers
    first = answers.rows
    return rows.take(to_arrow(first)), items.take(first), annotators.take(first), answers


def _set_aside(reject: Callable[[int, str], None], rows: pa.Table, bad: BadRowsError) -> pa.Table:
    """`reject` raises, unless bad rows are to be skipped."""
    numbers = to_numpy(rows["row"])
    for place in np.flatnonzero(bad.rows).tolist():
        reject(int(numbers[place]), bad.cause(place))
    return rows.filter(to_arrow(~bad.rows))


def _submissions(rows: pa.Table, item: Codes, annotator: Codes, is_gold: bool) -> NDArray[np.int64]:
    if is_gold:
        return item.astype(np.int64)
    marks = [_dense(rows, name) for name in ("platform_id", "time", "rejected", "machine")]
    # Nothing ties together the ticks of a person with no name and no record's id.
    alone = np.where((annotator == NONE) & (marks[0] == NONE), np.arange(len(rows)), NONE)
    return row_keys(item, annotator, *marks, alone)


def _one_gold_each(file: File, gold: pa.Table, items: Coded, values: Coded) -> NDArray[np.int64]:
    """The first row of each item that has a gold answer. An item with two is a bad row."""
    given = np.flatnonzero(values.codes != NONE)
    _, first, of_item = np.unique(items.codes[given], return_index=True, return_inverse=True)
    first = given[first]
    contradicts = values.codes[given] != values.codes[first][of_item]
    for place, earlier in zip(given[contradicts], first[of_item[contradicts]], strict=True):
        answers = [values.texts[values.codes[p]].as_py() for p in (earlier, place)]
        file.reading.reject(
            gold["row"][place].as_py(),
            f"item {items.texts[items.codes[place]].as_py()!r} has two gold answers, "
            f"{answers[0]!r} and {answers[1]!r}. Keep one.",
        )
    return np.delete(first, of_item[contradicts])


def _joined(batches: list[pa.Table], name: str) -> pa.Table:
    """One table, in which a column is lists throughout if any batch has lists there."""
    if not batches:
        raise InputError(f"{name} has no rows to import. Check that it is the right file.")
    for column in ("label", "gold"):
        having = [n for n, batch in enumerate(batches) if column in batch.column_names]
        if any(is_list(batches[n][column]) for n in having):
            for n in having:
                place = batches[n].column_names.index(column)
                batches[n] = batches[n].set_column(place, column, _as_lists(batches[n][column]))
    return pa.concat_tables(batches, promote_options="permissive")


def _as_lists(labels: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if is_list(labels):
        return labels.cast(pa.large_list(pa.large_string()))
    texts = whole(labels.cast(pa.large_string()))
    blank = to_numpy(pc.binary_length(pc.utf8_trim_whitespace(texts))) == 0
    offsets = to_arrow(np.arange(len(texts) + 1))
    return pa.LargeListArray.from_arrays(offsets, texts, mask=to_arrow(blank))


def _is_null(rows: pa.Table, name: str) -> Mask:
    return to_numpy(rows[name].is_null()) if name in rows.column_names else np.ones(len(rows), bool)


def _dense(rows: pa.Table, name: str) -> Codes:
    """Small codes that are equal where a column's values are, and NONE where it has none."""
    if name not in rows.column_names:
        return np.full(len(rows), NONE, np.int32)
    return to_numpy(whole(rows[name]).dictionary_encode().indices, NONE)


def _numbers(column: pa.ChunkedArray) -> NDArray[Any]:
    return to_numpy(column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column)
