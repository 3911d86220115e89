"""Appends one encoded file to the store, without the rows that the store has already."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from labelstore.arrays import table, to_arrow, to_ids, to_numpy
from labelstore.class_list import ClassList
from labelstore.db import annotations, names, verdicts
from labelstore.db.events import Event
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.errors import InputError
from labelstore.records import NONE, Codes, Mask
from labelstore.steps.ingest import describing, doubts, forgotten, gold
from labelstore.steps.ingest.repeats import Repeats
from labelstore.steps.ingest.rows import Encoded

_STORED_AS = {"row": "file_row", "time": "made_at"}


@dataclass(frozen=True)
class Imported:
    """What one file added, or in a dry run would add."""

    file: str
    task: str
    kind: str
    format: str
    mapping: dict[str, str]
    batch: int | None
    """What `import --undo` takes; None if nothing was new."""
    n_items: int
    n_annotators: int
    n_added: int
    n_old: int
    """Annotations that the store had already."""
    n_gold: int
    """Gold answers that are new or changed."""
    excluded: dict[str, int]
    """By reason: how many more of the task's annotations do not count since this file."""
    classes: list[str]
    new_classes: list[str]
    identical_to: int | None
    notes: list[str]
    set_aside: list[str]
    first_rows: list[dict[str, str | None]] = field(repr=False)


def append(
    session: Session, task: Task, file: Encoded, classes_before: ClassList, policy: str | None
) -> Imported:
    had_rows = annotations.any_stored(session, task)
    excluded_before = annotations.exclusions(session, task)
    classes = file.answers.classes
    item_ids = names.add_items(session, task, file.items.texts, attached=False)
    describing.describe_items(session, task, file.file)
    value_ids = names.add_values(session, task, file.answers.values.texts, classes)
    has_votes = len(file.items.codes) > 0
    identical = annotations.identical_batch(session, task, file.digest) if has_votes else None
    if had_rows:
        file = forgotten.anonymised(
            session, task, file, item_ids, value_ids, identical is not None, policy
        )
    rows = _with_ids(session, task, file, item_ids, value_ids)

    new, to_recount = np.ones(len(rows), bool), file.may_not_count
    if identical and not annotations.any_undone(session, task):
        new[:] = False
    elif had_rows and len(rows):
        stored = annotations.of_items(session, task, item_ids)
        repeats = Repeats(rows, stored)
        new = ~_old(file, repeats, "cumulative" if identical else policy)
        if "source" in file.file.reading.mapping:
            _require_machines_once(file, rows, stored, new)
        to_recount = to_recount | (file.items.take(new & repeats.meets_stored).counts() > 0)
        to_recount &= file.items.take(new).counts() > 0
    known_answers = gold.offered(session, task, file)
    if len(known_answers.rows):
        identical = known_answers.identical_to

    batch, n_added = None, int(new.sum())
    if n_added or known_answers.n_new or (len(known_answers.rows) and not identical):
        batch = annotations.add_batch(
            session,
            task,
            Event.VOTES if n_added else Event.GOLD,
            file.file.name,
            format=file.file.reading.format,
            digest=file.digest,
            n_added=n_added,
            n_old=len(rows) - n_added,
        )
        annotations.append(session, task, batch, rows if new.all() else rows.filter(to_arrow(new)))
        annotations.update_exclusions(session, task, item_ids[to_recount])
        if len(known_answers.rows):
            verdicts.add_gold(session, task, batch, known_answers.rows)

    excluded = annotations.exclusions(session, task) - excluded_before
    if had_rows:
        doubts.require_one_person(file.file, file.annotators, excluded["replaced"])
    known = {entry.number for entry in classes_before.entries}
    reading = file.file.reading
    return Imported(
        file=file.file.name,
        task=task.name,
        kind=task.kind.name,
        format=reading.format,
        mapping=reading.mapping,
        batch=batch,
        n_items=len(file.items.texts) or len(file.gold_items.codes),
        n_annotators=len(file.annotators.texts),
        n_added=n_added,
        n_old=len(rows) - n_added,
        n_gold=known_answers.n_new,
        excluded=dict(excluded),
        classes=[entry.name for entry in task.kind.listed(classes)],
        new_classes=[entry.name for entry in classes.entries if entry.number not in known],
        identical_to=identical,
        notes=reading.notes,
        set_aside=reading.set_aside,
        first_rows=_first_rows(file),
    )


def _with_ids(
    session: Session, task: Task, file: Encoded, item_ids: Codes, value_ids: Codes
) -> pa.Table:
    answers = file.answers
    annotator_ids = names.add_annotators(session, task, file.annotators.texts)
    return table(
        item_id=item_ids[file.items.codes],
        annotator_id=to_ids(file.annotators.codes, annotator_ids),
        value_id=to_ids(answers.values.codes, value_ids),
        **({} if answers.raw is None else {"raw": answers.raw}),
        **{_STORED_AS.get(name, name): file.details[name] for name in file.details.column_names},
    )


def _old(file: Encoded, repeats: Repeats, policy: str | None) -> Mask:
    if policy is None and (doubtful := repeats.first_in_doubt()) is not None:
        raise InputError(
            f"{file.locate(doubtful)}: the store has a vote just like this one, and with no id or "
            "time it cannot tell whether this is that vote again or a new one. Nothing was "
            "imported. Pass --rows cumulative if each file repeats the earlier ones, or --rows new "
            "if each holds only new votes. The task remembers your choice."
        )
    return repeats.matched & repeats.identified if policy == "new" else repeats.matched


def _require_machines_once(file: Encoded, rows: pa.Table, stored: pa.Table, new: Mask) -> None:
    """A machine's vote that the store holds as a person's would otherwise count as both."""
    suspect = np.flatnonzero(new & to_numpy(rows["machine"]) & (file.annotators.codes != NONE))
    if not len(suspect):
        return
    as_people = rows.take(to_arrow(suspect)).drop_columns("machine")
    as_people = as_people.append_column("machine", to_arrow(np.zeros(len(suspect), bool)))
    if len(doubled := suspect[Repeats(as_people, stored).matched]):
        raise InputError(
            f"{file.locate(int(doubled[0]))}: this is a machine's vote, and the store has it as a "
            "person's. Nothing was imported. Retract the earlier import with `import --undo BATCH` "
            "(the view `batches` lists them), and import the file again."
        )


def _first_rows(file: Encoded) -> list[dict[str, str | None]]:
    columns = {"item": file.items, "annotator": file.annotators, "label": file.answers.values}
    if not len(file.items.codes):
        columns = {"item": file.gold_items, "label": file.gold_values}
    first = np.arange(min(5, len(columns["item"].codes)))
    shown = table(**{name: column.take(first).decoded() for name, column in columns.items()})
    return list(shown.to_pylist())
