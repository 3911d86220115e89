"""Recording the verdicts that come back from experts: all or none, and each only once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelstore.arrays import to_strings
from labelstore.class_list import ClassList
from labelstore.db import classes, names, queue
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError
from labelstore.importers import read_table
from labelstore.protocols.kind import BadRowsError, Typed
from labelstore.records import NONE
from labelstore.steps import curate
from labelstore.steps.curate import Verdict
from labelstore.steps.queue import returned
from labelstore.steps.queue.returned import FilledRow


@dataclass
class Recorded:
    accepted: int = 0
    relabelled: int = 0
    removed: int = 0
    blank: int = 0
    repeated: int = 0
    """Verdicts that were recorded before. They do not undo later decisions."""
    overruling: int = 0
    """New verdicts that replace a decision made after the queue was sent."""


def record(
    workspace: Workspace,
    sources: Sequence[Any],
    task_name: str | None,
    reviewer: str | None,
    encoding: str | None,
    dry_run: bool,
) -> Recorded:
    try:
        tables = (read_table(source, encoding, skip_bad=None) for source in sources)
        rows = [row for table in tables for row in returned.filled_rows(table)]
        given = [row for row in rows if row]
        counts = Recorded(blank=len(rows) - len(given))
        if given:
            task = workspace.task(task_name or given[0].task)
            with workspace.db.rehearse() if dry_run else workspace.db.write() as session:
                if new := _new_verdicts(session, task, given, reviewer, counts):
                    curate.decide(session, task, new)
    except InputError as error:
        raise InputError(f"{error} Nothing was recorded.") from None
    return counts


def _new_verdicts(
    session: Session, task: Task, given: list[FilledRow], reviewer: str | None, counts: Recorded
) -> list[Verdict]:
    item_ids = names.find_items(session, task, to_strings([row.item for row in given]))
    for row, item_id in zip(given, item_ids, strict=True):
        if row.task not in (None, task.name):
            raise _fault(row, f"this is for task {row.task!r}, not {task.name!r}.")
        if item_id == NONE:
            raise _fault(row, f"task {task.name!r} has no item {row.item!r}. Correct it.")
    current, decisions = queue.decisions_on(session, task, np.unique(item_ids))

    new: list[Verdict] = []
    first: dict[int, tuple[FilledRow, str | None]] = {}
    labels = _labels(session, task, given)
    for row, item_id, label in zip(given, item_ids.tolist(), labels, strict=True):
        if row.verdict == "accept" and (label := label or current[item_id]) is None:
            raise _fault(row, "the item has no label to accept. Fill in new_label.")
        other, others_label = first.setdefault(item_id, (row, label))
        if others_label != label:
            raise _fault(row, f"{other.place} has another verdict on {row.item!r}. Keep one.")

        made = decisions.get(item_id, [])
        if row.revision is None:
            since = made[-1:]
        else:
            since = [decision for decision in made if decision.revision > row.revision]
        if other is not row or any(d.decided and d.label == label for d in since):
            counts.repeated += 1
            continue
        counts.overruling += row.revision is not None and bool(since) and since[-1].decided
        signed = (reviewer or row.reviewer, row.note)
        if label is None:
            counts.removed += 1
            new.append(Verdict(row.item, "remove", None, *signed))
        elif label == current[item_id]:
            counts.accepted += 1
            new.append(Verdict(row.item, "accept", None, *signed))
        else:  # This includes an accepted label that votes have changed since the expert saw it.
            counts.relabelled += 1
            new.append(Verdict(row.item, "label", label, *signed))
    return new


def _labels(session: Session, task: Task, given: list[FilledRow]) -> list[str | None]:
    """Each row's label as the views would spell it."""
    class_list = ClassList(classes.read(session, task).entries, closed=True)
    labelled = [row for row in given if row.label is not None]
    if not labelled:
        return [None] * len(given)
    returned_label = task.kind.exports.returned_label
    cells = task.kind.parse([returned_label(row.label or [], class_list) for row in labelled])
    typed = Typed(cells, np.ones(len(labelled), bool), lambda: np.arange(len(labelled)))
    try:
        values = task.kind.encode(typed, class_list).values
    except BadRowsError as error:
        raise _fault(labelled[int(error.rows.argmax())], str(error)) from None
    spelled = values.respelled(task.kind.renamed(values.texts, class_list.current_names()))
    if (spelled.codes == NONE).any():
        raise _fault(labelled[int(spelled.codes.argmin())], "the label is blank. Fill it in.")
    texts = iter(spelled.decoded().to_pylist())
    return [None if row.label is None else next(texts) for row in given]


def _fault(row: FilledRow, cause: str) -> InputError:
    return InputError(f"{row.place}: {cause}")
