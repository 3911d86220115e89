"""From a file's rows to coded annotations and gold. Nothing here touches the store."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import to_arrow, to_numpy, whole
from labelstore.errors import InputError
from labelstore.kernels.coding import Coded, row_keys, tidy_codes
from labelstore.kernels.hashing import text_keys
from labelstore.kinds import Kind
from labelstore.kinds.base import Answers, BadRowsError, Typed
from labelstore.kinds.class_list import ClassList
from labelstore.records import NONE, Codes, Mask
from labelstore.steps.ingest.files import File

_CARRIED = ("row", "time", "platform_id", "rejected", "uncertain", "machine")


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
        doubtful = (self.answers.values.codes == NONE) | ~is_null(self.details, "rejected")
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
    voted = (values != NONE) & (encoded.annotators.codes != NONE) & is_null(details, "rejected")
    suspect = np.flatnonzero(voted & encoded.may_not_count[encoded.items.codes])
    pair = row_keys(encoded.items.codes[suspect], encoded.annotators.codes[suspect])
    submission = row_keys(pair, dense(details, "time")[suspect])
    order = np.argsort(row_keys(submission, values[suspect]))
    differs = (np.diff(submission[order]) == 0) & (np.diff(values[suspect][order]) != 0)
    several = np.count_nonzero(np.diff(pair[order][1:][differs], prepend=NONE))
    pairs = voted.sum() - np.count_nonzero(np.diff(pair[order]) == 0)
    if several >= 20 and several > 0.05 * pairs:
        raise InputError(
            f"{encoded.file.name}: in {several:,} of {pairs:,} cases a person gave an item several "
            "labels, with no times to order them. Nothing was imported. Pass --kind multilabel if "
            "each row is a tick, or --kind class to count each person's last row."
        )


def note_twins(encoded: Encoded) -> None:
    """Ids are exact, but `Ana` and `ana` are more often one person than two."""
    folded = Coded.of(pc.utf8_lower(encoded.annotators.texts))
    if len(folded.texts) < len(folded.codes):
        twins = folded.codes == folded.counts().argmax()
        first, second, *_ = encoded.annotators.texts.filter(to_arrow(twins)).to_pylist()
        encoded.file.reading.notes.append(
            f"The annotators {first!r} and {second!r} differ only in case, and count as two people."
        )


def note_free_text(encoded: Encoded) -> None:
    counts = encoded.answers.values.counts()
    if len(counts) > 12 and 2 * (counts == 1).sum() > len(counts) > counts.sum() / 5:
        encoded.file.reading.notes.append(
            "Most of these classes were given only once. If the answers are typed text, import "
            "them into a new task with --kind text."
        )


def _encoded(
    file: File, rows: pa.Table, kind: Kind, classes: ClassList, case: str | None
) -> tuple[pa.Table, Coded, Coded, Answers]:
    """The rows that make an answer each, with their items, annotators and answers."""
    while True:
        with ThreadPoolExecutor(1) as beside:  # Arrow hashes texts without the GIL
            coding_items = beside.submit(tidy_codes, rows["item"])
            named = "annotator" in rows.column_names
            annotators = tidy_codes(rows["annotator"]) if named else Coded.missing(len(rows))
        items = coding_items.result()
        is_gold = "machine" not in rows.column_names
        submissions = partial(_submissions, rows, items.codes, annotators.codes, is_gold)
        if "tick" in rows.column_names:
            rows = _ticks_joined(rows, submissions())
            continue
        try:
            if (items.codes == NONE).any():
                raise BadRowsError(items.codes == NONE, lambda _: "the item is blank. Fill it in.")
            typed = Typed(rows["label"], is_null(rows, "rejected"), submissions)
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
    marks = [dense(rows, name) for name in ("platform_id", "time", "rejected", "machine")]
    # Nothing ties together the ticks of a person with no name and no record's id.
    alone = np.where((annotator == NONE) & (marks[0] == NONE), np.arange(len(rows)), NONE)
    return row_keys(item, annotator, *marks, alone)


def _ticks_joined(rows: pa.Table, submission: NDArray[np.int64]) -> pa.Table:
    """Among rows of whole sets, the lone ticks of one submission become one set."""
    own = -1 - np.arange(len(rows))
    keys = np.where(to_numpy(rows["tick"]), submission, own)
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    lengths = to_numpy(pc.list_value_length(rows["label"]))
    answered = np.bincount(group, to_numpy(rows["label"].is_valid())) > 0
    members = pc.list_flatten(rows["label"].take(to_arrow(np.argsort(group, kind="stable"))))
    offsets = np.append(0, np.bincount(group, lengths).cumsum()).astype(np.int32)
    sets = pa.ListArray.from_arrays(to_arrow(offsets), whole(members), mask=to_arrow(~answered))
    joined = rows.drop_columns(["tick", "label"]).take(to_arrow(first))
    return joined.append_column("label", sets).take(to_arrow(np.argsort(first)))


def _one_gold_each(file: File, gold: pa.Table, items: Coded, values: Coded) -> NDArray[np.int64]:
    """The first row of each item that has one gold answer. In a file of gold, two is a bad row."""
    given = np.flatnonzero(values.codes != NONE)
    _, first, of_item = np.unique(items.codes[given], return_index=True, return_inverse=True)
    first = given[first]
    contradicts = values.codes[given] != values.codes[first][of_item]
    for place, earlier in zip(given[contradicts], first[of_item[contradicts]], strict=True):
        answers = [values.texts[values.codes[p]].as_py() for p in (earlier, place)]
        cause = (
            f"item {items.texts[items.codes[place]].as_py()!r} has two gold answers, "
            f"{answers[0]!r} and {answers[1]!r}."
        )
        if file.options.format != "gold":  # experts disagree, and their votes are still wanted
            count = len(np.unique(of_item[contradicts]))
            file.reading.notes.append(f"Items left without gold: {count:,}. For one, {cause}")
            break
        file.reading.reject(gold["row"][place].as_py(), f"{cause} Keep one.")
    return np.delete(first, of_item[contradicts])


def is_null(rows: pa.Table, name: str) -> Mask:
    return to_numpy(rows[name].is_null()) if name in rows.column_names else np.ones(len(rows), bool)


def dense(rows: pa.Table, name: str) -> Codes:
    """Small codes that are equal where a column's values are, and NONE where it has none."""
    if name not in rows.column_names or rows[name].null_count == len(rows):
        return np.full(len(rows), NONE, np.int32)
    return to_numpy(whole(rows[name]).dictionary_encode().indices, NONE)


def _numbers(column: pa.ChunkedArray) -> NDArray[Any]:
    return to_numpy(column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column)
