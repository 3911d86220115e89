"""Short reads of the live views, for commands that list things."""

from typing import Any

import pyarrow as pa

from labelstore.db import names
from labelstore.db.session import Session
from labelstore.db.tasks import Task


def label_of(session: Session, task: Task, item: str) -> str | None:
    label: str | None = session.one(
        """SELECT label FROM _labels JOIN _values USING (task_id, value_id)
        WHERE task_id = :task AND item_id = :item""",
        task=task.id,
        item=names.item_id(session, task, item),
    )
    return label


def annotators(session: Session, task: Task) -> pa.Table:
    return session.arrow(
        """SELECT * FROM annotator_quality WHERE task = :task
        ORDER BY spam_score DESC NULLS LAST, agreement NULLS LAST, n_votes DESC, annotator""",
        task=task.name,
    )


def classes(session: Session, task: Task) -> pa.Table:
    return session.arrow(
        "SELECT * FROM class_quality WHERE task = :task ORDER BY number", task=task.name
    )


def labels(session: Session, task: Task) -> pa.Table:
    return session.arrow(
        """SELECT item, label, label_source, confidence, n_votes, agreement, entropy, is_tie
        FROM item_quality WHERE task = :task""",
        task=task.name,
    )


def nda(session: Session, task: Task) -> pa.Table:
    """As the view has it. Joining the names in Arrow is ten times as fast."""

    def named(ids: pa.ChunkedArray, text: str, table: str, id: str) -> pa.ChunkedArray:
        sql = f"SELECT {text} FROM {table} WHERE task_id = :task ORDER BY {id}"
        return session.arrow(sql, task=task.id)[text].take(ids)

    rows = session.arrow(
        """SELECT item_id, label_id, votes, CAST(votes AS double precision) / n_votes AS share
        FROM _nda_counts JOIN _consensus USING (task_id, item_id) WHERE task_id = :task""",
        task=task.id,
    )
    return pa.table(
        {
            "item": named(rows["item_id"], "name", "_items", "item_id"),
            "label": named(rows["label_id"], "label", "_values", "value_id"),
            "votes": rows["votes"],
            "share": rows["share"],
        }
    )


def quality(session: Session, task: Task) -> dict[str, Any]:
    (row,) = session.dicts("SELECT * FROM task_quality WHERE task = :task", task=task.name)
    return {name: value for name, value in row.items() if name != "task"}
