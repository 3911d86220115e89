"""Reads the flags that are sent to experts, and the decisions that their verdicts may repeat."""

from collections import defaultdict
from typing import NamedTuple

import pyarrow as pa

from labelstore.arrays import table
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.records import Codes


class PastDecision(NamedTuple):
    revision: int
    decided: bool
    """False where an undo left the item without a decision."""
    label: str | None
    """None for a removal."""


def open_flags(session: Session, task: Task, limit: int) -> tuple[pa.Table, pa.Table]:
    """The first `limit` open flags, likeliest mistakes first, and the NDA of their items."""
    session.stage_query(
        "_queued",
        """SELECT f.item_id, i.name AS item, v.label, s.label AS suggestion, f.reason, f.score,
            row_number() OVER (ORDER BY f.score DESC NULLS LAST, i.name_key) AS place
        FROM _open_flags f
        JOIN _items i ON i.task_id = f.task_id AND i.item_id = f.item_id
        LEFT JOIN _values v ON v.task_id = f.task_id AND v.value_id = f.value_id
        LEFT JOIN _values s ON s.task_id = f.task_id AND s.value_id = f.suggestion_id
        WHERE f.task_id = :task ORDER BY place LIMIT :limit""",
        task=task.id,
        limit=limit,
    )
    votes = session.arrow(
        """SELECT n.item_id, v.label, n.votes FROM _nda_counts n
        JOIN _values v ON v.task_id = n.task_id AND v.value_id = n.label_id
        WHERE n.task_id = :task AND n.item_id IN (SELECT item_id FROM _queued)""",
        task=task.id,
    )
    return session.arrow("SELECT * FROM _queued ORDER BY place").drop_columns("place"), votes


def decisions_on(
    session: Session, task: Task, item_ids: Codes
) -> tuple[dict[int, str | None], dict[int, list[PastDecision]]]:
    """These items' labels now, and the decisions ever made on them, oldest first."""
    session.stage("_answered", table(item_id=item_ids))
    labelled = """x LEFT JOIN _values v ON v.task_id = x.task_id AND v.value_id = x.value_id
        WHERE x.task_id = :task AND x.item_id IN (SELECT item_id FROM _answered)"""
    labels = session.rows(f"SELECT x.item_id, v.label FROM _labels {labelled}", task=task.id)
    decisions = defaultdict(list)
    for row in session.rows(
        f"""SELECT x.item_id, x.revision, x.removed OR x.value_id IS NOT NULL AS decided, v.label
        FROM _decisions {labelled} ORDER BY x.revision""",
        task=task.id,
    ):
        decisions[row.item_id].append(PastDecision(row.revision, row.decided, row.label))
    return dict(map(tuple, labels)), decisions
