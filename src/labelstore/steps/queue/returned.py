"""Reading what experts filled in: a sheet, or any of Label Studio's JSON and CSV exports."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from labelstore.errors import InputError
from labelstore.importers import Table
from labelstore.importers.cells import typed
from labelstore.importers.tables.table import Record
from labelstore.kernels.coding import tidy

_FIELDS = (
    *("item", "label", "label_as_sent", "suggestion", "verdict", "new_label", "note"),
    *("reviewer", "annotator", "task", "revision"),
)


@dataclass(frozen=True)
class FilledRow:
    """A row in which an expert gave a verdict."""

    place: str
    """Its file and row."""
    item: str
    verdict: str
    """accept, remove or label."""
    label: str | list[str] | None
    """The label chosen. For accept, the one that the expert saw, if the file has it."""
    note: str | None
    reviewer: str | None
    task: str | None
    revision: int | None


def filled_rows(table: Table) -> Iterator[FilledRow | None]:
    """Yields None for each row that was left blank."""
    if table.named("data") and table.named("annotations"):
        records = _annotations(table)
    elif table.named("item") and (table.named("verdict") or table.named("new_label")):
        records = table.records(_FIELDS, _FIELDS)
    else:
        raise table.error(
            "this is not a queue that was filled in: it needs the column item, and verdict or "
            "new_label. `labelstore queue FILE` writes one."
        )
    for row, record in records:
        try:
            yield _filled_row(table.locate(row), record)
        except InputError as error:
            raise InputError(f"{table.locate(row)}: {error}") from None


def _annotations(table: Table) -> Iterator[tuple[int, Record]]:
    """Label Studio's full export, flattened to a record for each annotation."""
    for row, task in table.records():
        try:
            done = [one for one in task.get("annotations") or () if not one.get("was_cancelled")]
            for one in done or [{"result": []}]:
                who = one.get("completed_by")
                who = who.get("email") or who.get("id") if isinstance(who, dict) else who
                results = {result["from_name"]: result["value"] for result in one["result"]}
                yield row, {**task["data"], **results, "annotator": who}
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                f"{table.locate(row)}: this is not a Label Studio task with annotations. "
                "Export the project again, as JSON."
            ) from None


def _filled_row(place: str, record: Record) -> FilledRow | None:
    cells = {name: _text(record.get(name)) for name in _FIELDS}
    verdict, shown, label = (
        (cells["verdict"] or "").lower(),
        cells["label"],
        _value(record.get("new_label")),
    )
    if "label_as_sent" in record and shown != cells["label_as_sent"]:
        # Typing over the label is a natural way to correct it, and must not be lost.
        if shown and label and label != shown:
            raise InputError("both label and new_label were changed. Put the label back.")
        label = label or shown
        verdict = "" if verdict == "accept" and label else verdict
        shown = cells["label_as_sent"]

    if verdict not in ("", "accept", "suggestion", "remove", "label", "skip"):
        raise InputError(
            f"{cells['verdict']!r} is no verdict. Write accept, suggestion or remove, or put a "
            "label under new_label."
        )
    if verdict == "skip" or (not verdict and label is None):
        return None
    meant = {"accept": shown, "suggestion": cells["suggestion"], "remove": None}.get(verdict, label)
    if label is not None and _text(label) != meant and label != meant:
        raise InputError(f"the verdict is {verdict}, yet there is a new label. Keep one of them.")
    if meant is None and verdict in ("suggestion", "label"):
        raise InputError(f"the verdict is {verdict}, and there is none. Fill in new_label.")
    if any("\0" in cell for cell in filter(None, cells.values())):
        raise InputError("a cell holds a NUL character. Remove it.")
    if cells["item"] is None:
        raise InputError("there is a verdict, but no item. Put the item back.")
    revision = re.fullmatch(r"r(\d{1,10})", cells["revision"] or "")
    if cells["revision"] and not revision:
        raise InputError("the column revision was changed. Put it back.")
    return FilledRow(
        place,
        cells["item"],
        verdict if verdict in ("accept", "remove") else "label",
        meant,
        cells["note"],
        cells["reviewer"] or (cells["annotator"] and f"Label Studio user {cells['annotator']}"),
        cells["task"],
        int(revision[1]) if revision else None,
    )


def _value(cell: Any) -> str | list[str] | None:
    """Label Studio wraps several choices, or lines of text, in an object; in CSV, as JSON."""
    if cell is None or cell == "":
        return None
    if isinstance(cell, str) and cell.startswith(('{"choices":', '{"text":')):
        with suppress(ValueError):
            cell = json.loads(cell)
    if isinstance(cell, dict):
        cell = cell.get("choices") or cell.get("text") or None
    if isinstance(cell, list):
        parts = [tidy(typed(part) or "") for part in cell]
        return parts[0] or None if len(parts) == 1 else parts
    text = (typed(cell) or "").encode(errors="replace").decode()
    return tidy(text) or None


def _text(cell: Any) -> str | None:
    value = _value(cell)
    return "\n".join(value) if isinstance(value, list) else value
