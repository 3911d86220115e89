"""Between users' text and the integer ids of items, annotators and values.

Ids count up from 0 within a task, and never change. Texts given here are tidy and distinct.
"""

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from labelstore.arrays import table, to_arrow, to_numpy, to_strings
from labelstore.class_list import ClassList
from labelstore.db import events
from labelstore.db.schema import records
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.errors import InputError
from labelstore.kernels.coding import tidied
from labelstore.kernels.hashing import text_keys
from labelstore.records import NONE, Codes, Mask

_FEW = 100  # up to this many texts go in the query itself, and need no temporary table


def item_id(session: Session, task: Task, name: str) -> int:
    """The id of an item as a user typed it."""
    return int(item_ids(session, task, to_strings([name]))[0])


def item_ids(session: Session, task: Task, names: pa.Array) -> Codes:
    """The ids of items as a user typed them. Each must exist."""
    ids = find_items(session, task, tidied(names))
    return _required(ids, names, f"Task {task.name!r} has no item")


def find_items(session: Session, task: Task, names: pa.Array) -> Codes:
    """NONE for a name that the task does not have."""
    return _find(session, task, records.items, "name", names, "AND NOT retired")


def annotator_ids(session: Session, task: Task, names: pa.Array) -> Codes:
    ids = find_annotators(session, task, tidied(names))
    return _required(ids, names, f"Task {task.name!r} has no annotator")


def find_annotators(session: Session, task: Task, names: pa.Array) -> Codes:
    return _find(session, task, records.annotators, "name", names)


def add_items(session: Session, task: Task, names: pa.Array, *, attached: bool = True) -> Codes:
    """Items' ids, made where needed. An attached item outlives the undoing of any import."""
    ids, new = _intern_names(session, task, records.items, names, attached=attached, retired=False)
    revived = 0
    if not new.all():
        session.stage("_named", table(item_id=ids[~new]))
        named = "task_id = :task AND item_id IN (SELECT item_id FROM _named)"
        for column, wanted in [("retired", False), *([("attached", True)] if attached else [])]:
            differing = f"{named} AND {column} <> :wanted"
            values = {"task": task.id, "wanted": wanted}
            if count := session.one(f"SELECT count(*) FROM _items WHERE {differing}", **values):
                session.execute(f"UPDATE _items SET {column} = :wanted WHERE {differing}", **values)
                revived += count if column == "retired" else 0
    if attached and (new.any() or revived):
        events.record(session, task, events.Event.ITEMS)
    return ids


def add_annotators(session: Session, task: Task, names: pa.Array) -> Codes:
    return _intern_names(session, task, records.annotators, names)[0]


def add_values(session: Session, task: Task, originals: pa.Array, classes: ClassList) -> Codes:
    """The ids of values as `Kind.encode` gives them, with classes under their first names."""
    ids = _find(session, task, records.values, "coalesce(original, label)", originals)
    new = _number_new(session, task, records.values, ids)
    added = originals.filter(to_arrow(new)).cast(pa.large_string())
    names = classes.current_names()
    labels, edited = added, np.zeros(len(added), bool)
    if any(first != current for first, current in names.items()):
        labels = task.kind.renamed(added, names)
        edited = np.array(labels.to_pylist()) != np.array(added.to_pylist())
    original = added.take(to_arrow(np.arange(len(added)), ~edited))
    rows = table(value_id=ids[new], label=labels, original=original)
    session.append(records.values, rows, task_id=task.id)
    return ids


def _intern_names(
    session: Session, task: Task, into: sa.Table, names: pa.Array, **constants: bool
) -> tuple[Codes, Mask]:
    ids = _find(session, task, into, "name", names)
    new = _number_new(session, task, into, ids)
    added = names if new.all() else names.filter(to_arrow(new))
    columns = {_id_of(into): ids[new], "name": added, "name_key": text_keys(added).view(np.int64)}
    session.append(into, table(**columns), task_id=task.id, **constants)
    return ids, new


def _find(
    session: Session, task: Task, among: sa.Table, text: str, texts: pa.Array, condition: str = ""
) -> Codes:
    ids = np.full(len(texts), NONE, np.int32)
    stored = f"SELECT {_id_of(among)} AS id, {text} AS text FROM {among.name} WHERE task_id = :task"
    if len(texts) <= _FEW:
        wanted = texts.to_pylist()
        sql = f"{stored} {condition} AND {text} IN :texts"
        rows = session.rows(sql, task=task.id, texts=[t for t in wanted if t is not None])
        found = {row.text: row.id for row in rows}
        ids[:] = [found.get(name, NONE) for name in wanted]
    elif session.rows(f"{stored} LIMIT 1", task=task.id):
        session.stage("_sought", table(place=np.arange(len(texts)), text=texts))
        sql = f"SELECT place, id FROM _sought JOIN ({stored} {condition}) AS stored USING (text)"
        matches = session.arrow(sql, task=task.id)
        ids[to_numpy(matches["place"])] = to_numpy(matches["id"])
    return ids


def _number_new(session: Session, task: Task, into: sa.Table, ids: Codes) -> Mask:
    """Give the next ids to those that are NONE, and say which they were."""
    new: Mask = ids == NONE
    if new.any():
        sql = f"SELECT coalesce(max({_id_of(into)}) + 1, 0) FROM {into.name} WHERE task_id = :task"
        ids[new] = session.one(sql, task=task.id) + np.arange(new.sum())
    return new


def _id_of(named: sa.Table) -> str:
    return str(named.columns[1].name)


def _required(ids: Codes, names: pa.Array, message: str) -> Codes:
    if (ids == NONE).any():
        raise InputError(f"{message} {names[int(ids.argmin())].as_py()!r}. Check its spelling.")
    return ids
