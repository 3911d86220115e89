"""Split schemes, the split of each item within one, and the groups that splits keep together."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from labelstore.arrays import table, to_arrow, to_numpy, to_strings, whole
from labelstore.db import events, tasks
from labelstore.db.schema import records
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.records import NONE, SPLITS, Codes

_SPLIT_CODE = "CASE split WHEN 'train' THEN 0 WHEN 'val' THEN 1 WHEN 'test' THEN 2 ELSE -1 END"


@dataclass(frozen=True)
class Scheme:
    id: int
    name: str
    rule: str


@dataclass(frozen=True)
class Groups:
    """What was attached to some of the items."""

    item_ids: Codes
    names: pa.Array
    splits: Codes
    """Indexes into SPLITS, or NONE."""


def schemes(session: Session, task: Task) -> list[Scheme]:
    sql = "SELECT scheme_id, name, rule FROM _schemes WHERE task_id = :task ORDER BY scheme_id"
    return [Scheme(*row) for row in session.rows(sql, task=task.id)]


def current(session: Session, task: Task) -> Scheme | None:
    scheme_id = session.one("SELECT scheme_id FROM _tasks WHERE task_id = :task", task=task.id)
    return next((scheme for scheme in schemes(session, task) if scheme.id == scheme_id), None)


def assigned(session: Session, task: Task, scheme: Scheme) -> tuple[Codes, Codes]:
    """Item ids, and their splits as indexes into SPLITS."""
    rows = session.arrow(
        f"SELECT item_id, {_SPLIT_CODE} FROM _splits WHERE task_id = :task AND scheme_id = :scheme",
        task=task.id,
        scheme=scheme.id,
    )
    return to_numpy(rows[0]), to_numpy(rows[1])


def assign(session: Session, task: Task, scheme: Scheme, item_ids: Codes, splits: Codes) -> None:
    """Add items to a scheme, which may be new, and make it the task's."""
    ids = {"task_id": task.id, "scheme_id": scheme.id}
    if scheme not in schemes(session, task):
        session.insert(records.schemes, **ids, name=scheme.name, rule=scheme.rule)
    rows = table(item_id=item_ids, split=to_strings(SPLITS).take(to_arrow(splits)))
    session.append(records.splits, rows, **ids)
    tasks.update(session, task, scheme_id=scheme.id)


def groups(session: Session, task: Task) -> Groups:
    rows = session.arrow(
        f"SELECT item_id, group_name, {_SPLIT_CODE} FROM _item_groups WHERE task_id = :task",
        task=task.id,
    )
    return Groups(to_numpy(rows[0]), whole(rows[1]), to_numpy(rows[2], NONE))


def set_groups(
    session: Session, task: Task, item_ids: Codes, names: pa.Array | None, splits: pa.Array | None
) -> int:
    """Attach a group, a split (one of SPLITS) or both to distinct items. NULL changes nothing.

    Returns how many items that changed.
    """
    nothing = pa.nulls(len(item_ids), pa.string())
    given = table(
        item_id=np.asarray(item_ids),
        group_name=nothing if names is None else names,
        split=nothing if splits is None else splits,
    )
    session.stage("_given_groups", given)
    session.stage_query(
        "_regrouped",
        """SELECT g.item_id, coalesce(g.group_name, o.group_name) AS group_name,
                  coalesce(g.split, o.split) AS split
        FROM _given_groups g
        LEFT JOIN _item_groups o ON o.task_id = :task AND o.item_id = g.item_id
        WHERE g.group_name <> coalesce(o.group_name, '') OR g.split <> coalesce(o.split, '')""",
        task=task.id,
    )
    changed: int = session.one("SELECT count(*) FROM _regrouped")
    if changed:
        session.execute(
            """DELETE FROM _item_groups
            WHERE task_id = :task AND item_id IN (SELECT item_id FROM _regrouped);
            INSERT INTO _item_groups SELECT :task, item_id, group_name, split FROM _regrouped""",
            task=task.id,
        )
        events.record(session, task, events.Event.GROUPS)
    return changed
