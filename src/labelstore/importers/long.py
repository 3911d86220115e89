"""Long tables: a row for each annotation."""

from collections.abc import Collection, Iterator, Mapping

import pyarrow as pa

from labelstore import arrays
from labelstore.importers import cells, machines
from labelstore.importers.batches import FILE_NAME, reading, settings
from labelstore.importers.counts import counted, vote_counts
from labelstore.importers.names import key, listed, role_of, shown
from labelstore.importers.reading import Reading, ReadOptions
from labelstore.importers.tables import ROW, Table
from labelstore.importers.tables.delimited import Delimited
from labelstore.protocols.kind import AnswerForm

_SAID = ("item", "annotator", "label", "time", "gold")


def read(table: Table, options: ReadOptions, remembered: Mapping[str, str]) -> Reading:
    said = settings(options, remembered)
    inherits_file_name = said.get("annotator") == FILE_NAME and not options.annotator_from_file
    if inherits_file_name and table.find("annotator"):
        del said["annotator"]
    columns = _columns(table, options, remembered, without=said.keys())
    mapping = {"format": table.format, **columns, **said}
    if not mapping.keys() & {"annotator", "count"} and options.format != "gold":
        _note_anonymity(table, columns)
    form = AnswerForm.SEVERAL if "delimiter" in mapping else _form(table, columns["label"])
    return reading(table, options, mapping, form, _batches(table, columns, options.form or form))


def _columns(
    table: Table, options: ReadOptions, remembered: Mapping[str, str], without: Collection[str]
) -> dict[str, str]:
    """Each role's column. The user's choice comes first, then the last import's, then its name."""
    found: dict[str, str | None] = {role: None for role in _SAID if role in without}
    said = {role: getattr(options, role) for role in _SAID}
    said["label"] = options.label or options.question
    for role, name in said.items():
        if name is not None and role not in found:
            found[role] = table.find(role, name)
    for role in _SAID:
        name = table.named(remembered.get(role))
        if name and role not in found and name not in found.values():
            found[role] = name

    def by_name(*roles: str) -> str | None:
        columns = (table.find(role, taken=found.values()) for role in roles)
        return next(filter(None, columns), None)

    if "label" not in found:
        is_text = options.form is AnswerForm.FREE_TEXT
        usual = ["transcription", "label"] if is_text else ["label", "transcription"]
        usual = ["gold", *usual] if options.format == "gold" else usual
        found["label"] = by_name(*usual) or _typed_text(table, options, found)
    if "item" not in found:
        found["item"] = by_name("item", "text") or table.require("item", taken=found.values())
    if options.format != "gold":
        if "annotator" not in found:
            found["annotator"] = by_name("annotator")
        if "time" not in found:
            found["time"] = _unless_durations(table, by_name("time"))
        if not found["annotator"] and "annotator" not in without:
            found["count"] = by_name("count")
        for role in ("platform_id", "gold", "uncertain", "text", "image"):
            found.setdefault(role, table.find_extra(role, None, [found["label"]]))
        found["source"] = machines.source_column(table, found)
    return {role: name for role in dict.fromkeys([*_SAID, *found]) if (name := found.get(role))}


def _typed_text(table: Table, options: ReadOptions, found: dict[str, str | None]) -> str:
    """A `text` column is the answer where there is no label, unless it is the item's own text."""
    name = table.find("text", taken=found.values())
    if name and key(name) == "text" and options.form in (None, AnswerForm.FREE_TEXT):
        known = {*found.values(), machines.source_column(table, found)}
        has_unknown = any(not role_of(n) and table.written[n] for n in set(table.header) - known)
        item = found.get("item") or table.find("item")
        if options.form or not has_unknown or (item and table.differs_within(item, name)):
            return name
    remedy = "; or, if each annotator has a column, name those with --annotators"
    raise table.error(
        f"there is no label column among {listed(table.header)}. "
        f"Name it with --label{'' if options.format == 'gold' else remedy}."
    )


def _unless_durations(table: Table, name: str | None) -> str | None:
    """A column headed `time` often holds the seconds spent, which cannot order votes."""
    if name and key(name) == "time":
        values = table.plain(table.sample, name)
        if cells.matches(values, r"^\s*(\d{1,8}([.,]\d*)?|[\d:.]*:[\d:.]*) ?[a-z]*\s*$").any():
            table.note(
                f"Column {shown(name)} holds no dates, so the order of rows stands for time."
            )
            return None
    return name


def _form(table: Table, label: str) -> AnswerForm:
    labels = table.text(table.sample, label)
    if cells.is_list(labels):
        return AnswerForm.SEVERAL
    if role_of(label) in ("text", "transcription"):
        return AnswerForm.FREE_TEXT
    arrays_in_cells = labels.filter(arrays.to_arrow(cells.matches(labels, r"^\s*\[\s*[\"'\]\d]")))
    if any(cells.array_in(cell) is not None for cell in arrays_in_cells.unique().to_pylist()):
        return AnswerForm.SEVERAL
    return AnswerForm.ONE


def _note_anonymity(table: Table, columns: dict[str, str]) -> None:
    unused = [name for name in table.header if name not in columns.values()]
    remedy = f"--annotator names one of {listed(unused, 8)}" if unused else None
    table.note(
        "There is no annotator column, so the votes are anonymous "
        f"({remedy or '--annotator-from-file names the annotator after the file'})."
    )


def _batches(table: Table, columns: dict[str, str], form: AnswerForm) -> Iterator[pa.Table]:
    for batch in table.batches(list(dict.fromkeys(columns.values()))):
        if isinstance(table, Delimited):
            batch = _without_merged_rows(table, batch, columns, form)
        votes = {"row": batch[ROW]}
        for role, name in columns.items():
            if role == "time" and pa.types.is_timestamp(batch[name].type):
                votes[role] = batch[name].cast(pa.timestamp("us"), safe=False)
            elif role == "uncertain":
                votes[role] = cells.is_true(table.plain(batch, name))
            elif role == "source":
                votes["machine"] = machines.is_machine(table.plain(batch, name))
            elif role in ("label", "gold"):
                votes[role] = table.text(batch, name)
            elif role != "count":
                votes[role] = table.plain(batch, name)
        if "count" in columns:
            yield counted(arrays.table(**votes), vote_counts(table, batch, columns["count"]))
        else:
            yield arrays.table(**votes)


def _without_merged_rows(
    table: Delimited, batch: pa.Table, columns: dict[str, str], form: AnswerForm
) -> pa.Table:
    """Reject ids and labels that span rows. Two stray quotes join the rows between them."""
    short = [columns.get("annotator"), None if form is AnswerForm.FREE_TEXT else columns["label"]]
    short.append(columns["item"] if role_of(columns["item"]) == "item" else None)
    for name in filter(None, short):
        if cells.holds_byte(arrays.whole(batch[name]), b"\n"):
            separator = f"[{table.separator}]"
            merged = cells.matches(batch[name], rf"(?s){separator}.*\n|\n.*{separator}")
            fault = (
                f"the cell in column {shown(name)} runs over several rows, as when a quote is "
                "stray. Remove the quote, or pass --kind text if the answers are typed text."
            )
            batch = table.without(batch, merged, fault)
    return batch
