"""The last step of every importer: the checks and conversions that do not depend on the format."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore import arrays
from labelstore.errors import InputError
from labelstore.importers import cells, times
from labelstore.importers.names import shown
from labelstore.importers.reading import NONE, UNANSWERED, Reading, ReadOptions
from labelstore.importers.tables import Table
from labelstore.protocols.kind import AnswerForm

MAX_FIELD = 10_000
FILE_NAME = "(file name)"


def reading(
    table: Table,
    options: ReadOptions,
    mapping: dict[str, str],
    found: AnswerForm,
    batches: Iterable[pa.Table],
) -> Reading:
    """Wrap an importer's batches, whose times and sets may still be text.

    `mapping` has the `format`, and may have the order of `dates` and the `delimiter` of sets.
    `found` is the form of answers that the file shows.
    """
    if mapping.get("annotator") == FILE_NAME and not table.stem:
        raise table.error("it has no file name to take the annotator from. Add a column for that.")
    form = options.form or found
    return Reading(
        mapping["format"],
        mapping,
        form,
        _checked(table, mapping, form, batches),
        table.notes,
        table.set_aside,
        table.locate,
        table.reject,
    )


def settings(options: ReadOptions, remembered: Mapping[str, str]) -> dict[str, str]:
    """The entries of a mapping that come from the user, now or at an earlier import."""
    said = {
        name: getattr(options, name) or remembered.get(name, "")
        for name in ("dates", "delimiter", "annotator", "time", "gold")
    }
    if options.annotator_from_file:
        said["annotator"] = FILE_NAME
    if said["dates"] and said["dates"] not in times.ORDERS:
        raise InputError(f"--dates takes day-first or month-first, not {shown(said['dates'])}.")
    return {
        name: value
        for name, value in said.items()
        if value in (NONE, FILE_NAME) or (value and name in ("dates", "delimiter"))
    }


def unanswered(votes: pa.Table, items: pa.Table, has_no_votes: cells.Mask) -> pa.Table:
    """The votes, followed by a row for each item without any, so that the item is kept."""
    if not has_no_votes.any():
        return votes
    alone = items.filter(arrays.to_arrow(has_no_votes))
    alone = alone.append_column("rejected", cells.repeated(UNANSWERED, len(alone)))
    return pa.concat_tables([votes, alone], promote_options="default")


def concatenated(batches: list[pa.Table]) -> pa.Table:
    """Join a reading's batches. A column that holds lists in any batch becomes lists in all."""
    for name in ("label", "gold"):
        having = [at for at, batch in enumerate(batches) if name in batch.column_names]
        plain = [at for at in having if not cells.is_list(batches[at][name])]
        for at in plain if plain != having else ():
            batches[at] = _with_sets(batches[at], name)
    return pa.concat_tables(batches, promote_options="permissive")


def _checked(
    table: Table, mapping: dict[str, str], form: AnswerForm, batches: Iterable[pa.Table]
) -> Iterator[pa.Table]:
    for batch in batches:
        batch = batch.select([name for name in batch.column_names if mapping.get(name) != NONE])
        for name in batch.column_names:
            if name not in ("row", "uncertain", "machine", "count"):
                batch = _within_limits(table, batch, name)
        blank = cells.is_blank(batch["item"])
        batch = table.without(batch, blank, "the item is blank. Fill it in.")
        for name in {"label", "gold"}.intersection(batch.column_names):
            if form is AnswerForm.SEVERAL:
                batch = _sets(batch, name, mapping.get("delimiter"))
            elif cells.is_list(batch[name]):
                batch = _single(table, batch, name)
        if "time" in batch.column_names and not pa.types.is_timestamp(batch["time"].type):
            batch = _timed(table, batch, mapping)
        if mapping.get("annotator") == FILE_NAME:
            batch = _put(batch, "annotator", cells.repeated(table.stem, len(batch)))
        if len(batch):
            yield batch


def _put(batch: pa.Table, name: str, column: pa.Array) -> pa.Table:
    columns = dict(zip(batch.column_names, batch.columns, strict=True))
    return arrays.table(**{**columns, name: column})


def _within_limits(table: Table, batch: pa.Table, name: str) -> pa.Table:
    column = arrays.whole(batch[name])
    if pa.types.is_timestamp(column.type):
        return batch
    if cells.is_list(column):
        column = cells.joined(column, ",")
    if cells.holds_byte(column, b"\0"):
        bad = cells.matches(column, r"\x00")
        fault = f"the {name} holds a NUL character. Remove it."
        batch, column = table.without(batch, bad, fault), column.filter(arrays.to_arrow(~bad))
    is_content = name in ("text", "image")
    if is_content or arrays.to_numpy(pc.binary_length(column)).max(initial=0) <= MAX_FIELD:
        return batch
    lengths = arrays.to_numpy(pc.utf8_length(column))
    return table.without(
        batch,
        lengths > MAX_FIELD,
        lambda at: (
            f"the {name} has {lengths[at]:,} characters, and the limit is {MAX_FIELD:,}. "
            "Shorten it."
        ),
    )


def _sets(batch: pa.Table, name: str, delimiter: str | None) -> pa.Table:
    """Turn the column into lists, unless no cell can hold more than one label."""
    labels = arrays.whole(batch[name])
    if cells.is_list(labels) or not (delimiter or cells.holds_byte(labels, b"[")):
        return batch
    return _with_sets(batch, name, delimiter)


def _with_sets(batch: pa.Table, name: str, delimiter: str | None = None) -> pa.Table:
    """A column of strings as lists, with `tick` to mark the labels that stood alone."""
    sets = cells.as_sets(arrays.whole(batch[name]), delimiter)
    if name == "label" and not delimiter:
        is_tick = ~arrays.to_numpy(pc.not_equal(cells.joined(sets, ""), batch[name]))
        batch = _put(batch, "tick", arrays.to_arrow(is_tick)) if is_tick.any() else batch
    return _put(batch, name, sets)


def _single(table: Table, batch: pa.Table, name: str) -> pa.Table:
    """Lists of at most one label as plain labels."""
    several = arrays.to_numpy(pc.list_value_length(batch[name])) > 1
    batch = table.without(
        batch,
        several,
        "the answer holds several labels, and the task takes one. "
        "Import the file into a new task with --kind multilabel.",
    )
    return _put(batch, name, cells.joined(batch[name], ""))


def _timed(table: Table, batch: pa.Table, mapping: dict[str, str]) -> pa.Table:
    texts = arrays.whole(batch["time"])
    moments = times.parse_times(texts, mapping.get("dates"))
    unread = arrays.to_numpy(moments.is_null()) & ~cells.is_blank(texts)
    if unread.any() and "dates" not in mapping:
        if order := times.date_order(texts):
            mapping["dates"] = order
            return _timed(table, batch, mapping)
        for at in np.flatnonzero(cells.matches(texts, times.NUMERIC_DATE))[:1].tolist():
            raise InputError(
                f"{table.locate(batch['row'][at].as_py())}: {shown(texts[at].as_py())} could have "
                "the day or the month first. Pass --dates day-first or --dates month-first."
            )
    expected = f"{mapping['dates']} time" if "dates" in mapping else "time"
    return table.without(
        _put(batch, "time", moments),
        unread,
        lambda at: (
            f"{shown(texts[at].as_py())} is not a {expected}. Write it like "
            "2024-01-31 14:05:00, or pass --time none to do without times."
        ),
    )
