"""Turns a file's rows into coded annotations and gold. Nothing here touches the store."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import to_arrow, to_numpy, whole
from labelstore.class_list import ClassList
from labelstore.errors import InputError
from labelstore.importers.cells import lists_of
from labelstore.importers.counts import require_within_limit
from labelstore.kernels.coding import Coded, row_keys, tidy_codes, utf8
from labelstore.protocols.kind import Answers, BadRowsError, Kind, Typed
from labelstore.records import NONE, Codes, Mask
from labelstore.steps.ingest.files import File

_CARRIED = ("row", "time", "platform_id", "rejected", "uncertain", "machine", "count")


@dataclass(frozen=True)
class Encoded:
    """A file's annotations, one for each row of `details`, and its gold."""

    file: File
    items: Coded
    annotators: Coded
    answers: Answers
    details: pa.Table
    """row, machine and uncertain, and those of time, platform_id and rejected that the file has.

    Until `expanded`, a row with a `count` stands for so many annotations.
    """
    gold_items: Coded
    gold_values: Coded
    may_not_count: Mask
    """Per item of `items.texts`: whether it has a blank, rejected or repeated annotation."""
    digest: str
    """Equal for two files exactly when they hold the same annotations in the same order."""

    def locate(self, place: int) -> str:
        return self.file.reading.locate(self.details["row"][place].as_py())


def encode(
    file: File, votes: pa.Table, gold: pa.Table, kind: Kind, classes: ClassList, case: str | None
) -> Encoded:
    votes, items, annotators, answers = _encoded(file, votes, kind, classes, case)
    gold, gold_items, _, truths = _encoded(file, gold, kind, answers.classes, case)
    details = votes.select([name for name in _CARRIED if name in votes.column_names])
    one_each = _one_gold_each(file, gold, gold_items, truths.values)
    may_not_count, digest = _summaries(items, annotators, answers.values, details)
    return Encoded(
        file,
        items,
        annotators,
        Answers(answers.values, answers.raw, truths.classes),
        details,
        gold_items.take(one_each),
        truths.values.take(one_each),
        may_not_count,
        digest,
    )


def expanded(files: list[Encoded]) -> list[Encoded]:
    """One import's files, with a row for each counted vote. Only codes are repeated, not texts."""
    counted = [file for file in files if "count" in file.details.column_names]
    require_within_limit((file.file.reading, file.details) for file in counted)
    return [_expanded(file) if "count" in file.details.column_names else file for file in files]


def _expanded(file: Encoded) -> Encoded:
    rows = np.repeat(np.arange(len(file.details), dtype=np.int32), to_numpy(file.details["count"]))
    items, annotators = file.items.take(rows), file.annotators.take(rows)
    values, raw = file.answers.values.take(rows), file.answers.raw
    raw = None if raw is None else raw.dictionary_encode().take(to_arrow(rows))
    details = file.details.drop_columns("count").take(to_arrow(rows))
    del rows
    may_not_count, digest = _summaries(items, annotators, values, details)
    return replace(
        file,
        items=items,
        annotators=annotators,
        answers=Answers(values, raw, file.answers.classes),
        details=details,
        may_not_count=may_not_count,
        digest=digest,
    )


def _summaries(
    items: Coded, annotators: Coded, values: Coded, details: pa.Table
) -> tuple[Mask, str]:
    with ThreadPoolExecutor(1) as beside:
        digest = beside.submit(_digest, [items, annotators, values], details)
        return _may_not_count(items, annotators, values, details), digest.result()


def _encoded(
    file: File, rows: pa.Table, kind: Kind, classes: ClassList, case: str | None
) -> tuple[pa.Table, Coded, Coded, Answers]:
    """The rows that make an answer each, with their items, annotators and answers."""
    with ThreadPoolExecutor(1) as beside:  # Arrow hashes texts without the GIL.
        items = beside.submit(tidy_codes, rows["item"])
        named = "annotator" in rows.column_names
        annotators = tidy_codes(rows["annotator"]) if named else Coded.missing(len(rows))

        def submissions() -> NDArray[np.int64]:
            return _submissions(rows, items.result().codes, annotators.codes)

        if "tick" in rows.column_names:
            return _encoded(file, _ticks_joined(rows, submissions()), kind, classes, case)
        try:
            typed = Typed(rows["label"], is_null(rows, "rejected"), submissions)
            answers = kind.encode(typed, classes, case)
        except BadRowsError as bad:
            return _encoded(file, _set_aside(file.reading.reject, rows, bad), kind, classes, case)
        except InputError as error:
            raise InputError(f"{file.name}: {error} Nothing was imported.") from None
    first = answers.rows
    if first is None:
        return rows, items.result(), annotators, answers
    return rows.take(to_arrow(first)), items.result().take(first), annotators.take(first), answers


def _may_not_count(items: Coded, annotators: Coded, values: Coded, details: pa.Table) -> Mask:
    marked = np.zeros(len(items.texts), bool)
    marked[items.codes[(values.codes == NONE) | ~is_null(details, "rejected")]] = True
    who = annotators.codes
    if "platform_id" in details.column_names and (who == NONE).any():
        record = dense(details, "platform_id")
        who = np.where((who == NONE) & (record != NONE), record + len(annotators.texts), who)
    pairs = items.codes.astype(np.int64)
    pairs <<= 32
    pairs |= who  # NONE has every bit set, so it stays NONE.
    pairs.sort()
    pairs = pairs[pairs.searchsorted(0) :]
    marked[pairs[1:][pairs[1:] == pairs[:-1]] >> 32] = True
    return marked


def _digest(columns: list[Coded], details: pa.Table) -> str:
    digest = hashlib.sha256()
    texts = [pa.chunked_array([column.texts]) for column in columns]
    texts += [details[name] for name in ("platform_id", "rejected") if name in details.column_names]
    for column in columns:
        digest.update(column.codes.data)
    for strings in (column.cast(pa.large_string()) for column in texts):
        digest.update(to_numpy(pc.binary_length(strings), NONE).data)
        for chunk in filter(len, strings.chunks):
            digest.update(utf8(chunk))
    if "time" in details.column_names:
        digest.update(to_numpy(details["time"].cast(pa.int64())).data)
    if "machine" in details.column_names:
        digest.update(to_numpy(details["machine"]).data)
    return digest.hexdigest()


def _set_aside(reject: Callable[[int, str], None], rows: pa.Table, bad: BadRowsError) -> pa.Table:
    """`reject` raises, unless bad rows are to be skipped."""
    numbers = to_numpy(rows["row"])
    for place in np.flatnonzero(bad.rows).tolist():
        reject(int(numbers[place]), bad.cause(place))
    return rows.filter(to_arrow(~bad.rows))


def _submissions(rows: pa.Table, item: Codes, annotator: Codes) -> NDArray[np.int64]:
    if "machine" not in rows.column_names:  # These rows are gold, with one answer for each item.
        return item.astype(np.int64)
    marks = [dense(rows, name) for name in ("platform_id", "time", "rejected", "machine")]
    # A row with neither an annotator nor a platform's id is a submission of its own.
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
    sets = lists_of(whole(members), np.bincount(group, lengths).astype(np.int32), ~answered)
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
        if file.options.format != "gold":  # The file's votes are still wanted.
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
