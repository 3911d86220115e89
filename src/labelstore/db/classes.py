"""A task's classes, and the edits made to them."""

import json
from dataclasses import astuple, replace

import numpy as np
import pyarrow.compute as pc

from labelstore.arrays import table, to_arrow, to_numpy, to_strings
from labelstore.class_list import Class, ClassList
from labelstore.db import events, names, same_answers, tasks
from labelstore.db.events import Event
from labelstore.db.schema import records
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.errors import InputError
from labelstore.records import NONE


def read(session: Session, task: Task) -> ClassList:
    rows = session.rows(
        "SELECT * FROM _classes WHERE task_id = :task ORDER BY class_number", task=task.id
    )
    closed = session.one("SELECT classes_closed FROM _tasks WHERE task_id = :task", task=task.id)
    entries = (
        Class(r.class_number, tuple(json.loads(r.names)), r.rank, r.merged_into) for r in rows
    )
    return ClassList(tuple(entries), closed)


def save(session: Session, task: Task, classes: ClassList) -> bool:
    """Returns whether anything changed."""
    if classes == read(session, task):
        return False
    entries = classes.entries
    merged_into = np.array([NONE if c.merged_into is None else c.merged_into for c in entries])
    first_names = to_strings([entry.first_name for entry in entries])
    rows = table(
        class_number=np.array([entry.number for entry in entries], np.int32),
        value_id=names.add_values(session, task, first_names, classes),
        names=to_strings([json.dumps(entry.names) for entry in entries]),
        rank=np.array([entry.rank for entry in entries], float),
        merged_into=to_arrow(merged_into.astype(np.int32), merged_into == NONE),
    )
    session.replace(records.classes, rows, task_id=task.id)
    tasks.update(session, task, classes_closed=classes.closed)
    return True


def edit(session: Session, task: Task, edited: ClassList, kind: Event, detail: str) -> int:
    """Save an edit that can be undone. Returns its revision."""
    before = {entry.number: entry for entry in read(session, task).entries}
    # An added class is noted as its number alone.
    replaced = [
        astuple(before[entry.number]) if entry.number in before else [entry.number]
        for entry in edited.entries
        if entry != before.get(entry.number)
    ]
    revision = _apply(session, task, edited, kind, detail)
    session.insert(
        records.class_edits, task_id=task.id, revision=revision, replaced=json.dumps(replaced)
    )
    return revision


def undo_edit(session: Session, task: Task) -> tuple[int, str]:
    """Undo the last edit that is not undone yet. Returns the new revision and its description."""
    edits = session.rows(
        """SELECT revision, replaced, detail FROM _class_edits c JOIN _events USING (revision)
        WHERE c.task_id = :task AND undone_in IS NULL ORDER BY revision DESC LIMIT 1""",
        task=task.id,
    )
    if not edits:
        raise InputError(f"Task {task.name!r} has no class edit to undo.")
    (last,) = edits
    classes = read(session, task)
    for number, *earlier in json.loads(last.replaced):
        if earlier:
            classes = classes.replaced([Class(number, tuple(earlier[0]), *earlier[1:])])
        elif number in _numbers_in_use(session, task, classes):
            raise InputError(
                f"Cannot undo `{last.detail}`: votes, gold or decisions use that class now. "
                "Fold it into another with `labelstore classes merge`."
            )
        else:
            kept = (entry for entry in classes.entries if entry.number != number)
            classes = replace(classes, entries=tuple(kept))
    revision = _apply(session, task, classes, Event.CLASS_UNDO, last.detail)
    session.execute(
        "UPDATE _class_edits SET undone_in = :revision WHERE revision = :edit",
        revision=revision,
        edit=last.revision,
    )
    return revision, last.detail


def drop_unused(session: Session, task: Task) -> None:
    """Remove the classes that only undone imports named, and nobody declared or edited."""
    classes = read(session, task)
    needed = _numbers_in_use(session, task, classes) | {c.merged_into for c in classes.entries}
    kept = (c for c in classes.entries if c.number in needed or c != Class(c.number, c.names[:1]))
    save(session, task, replace(classes, entries=tuple(kept)))


def _numbers_in_use(session: Session, task: Task, classes: ClassList) -> set[int]:
    if not classes.entries:
        return set()
    used = session.arrow(
        """SELECT coalesce(original, label) AS original FROM _values
        WHERE task_id = :task AND value_id IN (
            SELECT value_id FROM _annotations JOIN _batches USING (task_id, batch_id)
            WHERE task_id = :task AND undone_in IS NULL
            UNION SELECT value_id FROM _gold JOIN _batches USING (task_id, batch_id)
            WHERE task_id = :task AND undone_in IS NULL
            UNION SELECT value_id FROM _decisions WHERE task_id = :task
        )""",
        task=task.id,
    )
    named = task.kind.classes_in(used["original"].to_pylist())
    return {entry.number for entry in classes.entries if entry.first_name in named}


def _apply(session: Session, task: Task, classes: ClassList, kind: Event, detail: str) -> int:
    """Save the list, and respell every stored value that it changes."""
    revision = events.record(session, task, kind, detail)
    save(session, task, classes)
    values = session.arrow(
        """SELECT value_id, label, coalesce(original, label) AS original
        FROM _values WHERE task_id = :task""",
        task=task.id,
    )
    labels = task.kind.renamed(values["original"], classes.current_names())
    changed = ~to_numpy(pc.equal(labels, values["label"].cast(labels.type)))
    respelled = table(value_id=values["value_id"], label=labels, original=values["original"])
    session.stage("_respelled", respelled.filter(to_arrow(changed)))
    session.execute(
        """UPDATE _values
        SET label = r.label, original = nullif(r.original, r.label), edited_in = :revision
        FROM _respelled r WHERE _values.task_id = :task AND _values.value_id = r.value_id""",
        task=task.id,
        revision=revision,
    )
    same_answers.rebuild(session, task)
    return revision
