"""Lets SQL follow `Kind.same`, which only Python can call.

The views compare a decision with later votes, and a label with predictions. Where two such values
differ but are the same answer, their pair is kept in `_same_values`. The pairs cover all gold and
all annotations, whether they count or not, so a ban or an undone import needs no update here.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import pyarrow as pa

from labelstore.arrays import to_arrow, whole
from labelstore.db.schema.quality import same_values
from labelstore.db.session import Session
from labelstore.protocols.kind import Kind
from labelstore.records import Codes, MethodOptions

if TYPE_CHECKING:
    from labelstore.db.tasks import Task

_LATER_VOTES = """
    SELECT d.value_id, a.value_id AS other_value_id
    FROM _current_decisions d
    JOIN _annotations a USING (task_id, item_id)
    JOIN _batches b USING (task_id, batch_id)
    WHERE task_id = :task AND b.revision > d.revision
"""
_PREDICTIONS = """
    SELECT l.value_id, p.value_id AS other_value_id
    FROM (
        SELECT task_id, item_id, value_id FROM _consensus
        UNION ALL SELECT task_id, item_id, value_id FROM _gold
        UNION ALL SELECT task_id, item_id, value_id FROM _current_decisions
    ) AS l
    JOIN _predictions p USING (task_id, item_id)
    JOIN _current_trainings USING (task_id, run_id)
    WHERE task_id = :task AND p.out_of_fold
"""


def is_exact(task: Task) -> bool:
    """Whether only equal labels are the same answer, so that SQL alone can compare them."""
    return task.kind.is_exact(_options(task))


def among(task: Task, rows: pa.Table) -> pa.Table:
    """The rows whose `label` and `other_label` are the same answer."""
    return _among(task.kind, _options(task), rows)


def add_for_batch(session: Session, task: Task, batch: int) -> None:
    if not is_exact(task):
        _add(session, task, _options(task), f"{_LATER_VOTES} AND batch_id = :batch", batch=batch)


def add_for_decisions(session: Session, task: Task, item_ids: Codes) -> None:
    """A new decision has no later votes yet, so only predictions are compared with it."""
    if not is_exact(task):
        _add(session, task, _options(task), f"{_PREDICTIONS} AND item_id IN :items", items=item_ids)


def rebuild(session: Session, task: Task) -> None:
    """Find all the pairs again, under the settings that the views follow now.

    Those may be newer than `task.settings` when a long step ends.
    """
    stored = session.one("SELECT comparison FROM _tasks WHERE task_id = :task", task=task.id)
    options = MethodOptions(**json.loads(stored or "{}"))
    if not task.kind.is_exact(options):
        clear(session, task)
        _add(session, task, options, f"{_LATER_VOTES} UNION ALL {_PREDICTIONS}")


def clear(session: Session, task: Task) -> None:
    session.delete(same_values, task_id=task.id)


def _add(
    session: Session, task: Task, options: MethodOptions, pairs: str, **values: object
) -> None:
    unknown = session.arrow(
        f"""SELECT pair.*, own.label, other.label AS other_label
        FROM (
            SELECT * FROM ({pairs}) AS compared
            EXCEPT SELECT value_id, other_value_id FROM _same_values WHERE task_id = :task
        ) AS pair
        JOIN _values own ON own.task_id = :task AND own.value_id = pair.value_id
        JOIN _values other ON other.task_id = :task AND other.value_id = pair.other_value_id
        WHERE own.label <> other.label""",
        task=task.id,
        **values,
    )
    same = _among(task.kind, options, unknown).select(["value_id", "other_value_id"])
    session.append(same_values, same, task_id=task.id)


def _among(kind: Kind, options: MethodOptions, rows: pa.Table) -> pa.Table:
    if not len(rows):
        return rows
    first, second = (whole(rows[name].cast(pa.large_string())) for name in ("label", "other_label"))
    return rows.filter(to_arrow(kind.same(first, second, options)))


def _options(task: Task) -> MethodOptions:
    return MethodOptions(**task.settings.comparison)
