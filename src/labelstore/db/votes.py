"""Reading a task's votes for the kernels, and storing the results."""

from dataclasses import dataclass

import pyarrow as pa

from labelstore.class_list import ClassList
from labelstore.db import classes
from labelstore.db.schema import quality
from labelstore.db.session import Session
from labelstore.db.tasks import Task

_DERIVED = (
    quality.consensus,
    quality.nda_counts,
    quality.word_stats,
    quality.annotator_weights,
    quality.annotator_stats,
    quality.confusion_counts,
    quality.pair_stats,
    quality.class_stats,
    quality.task_stats,
)


@dataclass(frozen=True)
class VoteRows:
    """Rows under the store's ids, in no order."""

    votes: pa.Table
    """item_id, annotator_id, value_id, machine"""
    items: pa.Table
    """item_id, name_key"""
    annotators: pa.Table
    """annotator_id, name_key"""
    values: pa.Table
    """value_id, label, is_class"""
    gold: pa.Table
    """item_id, value_id"""
    decisions: pa.Table
    """item_id, value_id (NULL for a removed item)"""
    classes: ClassList


def read(session: Session, task: Task) -> VoteRows:
    def of_task(columns: str, source: str, condition: str = "true") -> pa.Table:
        sql = f"SELECT {columns} FROM {source} WHERE task_id = :task AND {condition}"
        return session.arrow(sql, task=task.id)

    return VoteRows(
        votes=of_task("item_id, annotator_id, value_id, machine", "_votes"),
        items=of_task("item_id, name_key", "_items", "NOT retired"),
        annotators=of_task("annotator_id, name_key", "_annotators"),
        values=of_task(
            "value_id, label, class_number IS NOT NULL AND merged_into IS NULL AS is_class",
            "_values LEFT JOIN _classes USING (task_id, value_id)",
        ),
        gold=of_task("item_id, value_id", "_current_gold"),
        decisions=of_task("item_id, value_id", "_current_decisions"),
        classes=classes.read(session, task),
    )


def n_items_voted_on(session: Session, task: Task) -> int:
    sql = "SELECT count(DISTINCT item_id) FROM _votes WHERE task_id = :task"
    return int(session.one(sql, task=task.id))


def copies(session: Session, task: Task) -> list[list[str]]:
    """The names in each group of annotators who count as one, in order."""
    rows = session.rows(
        """SELECT counted_as_annotator_id, name
        FROM _annotator_weights JOIN _annotators USING (task_id, annotator_id)
        WHERE task_id = :task AND counted_as_annotator_id IS NOT NULL""",
        task=task.id,
    )
    groups: dict[int, list[str]] = {}
    for group, name in rows:
        groups.setdefault(group, []).append(name)
    return sorted(map(sorted, groups.values()))


def annotator_name(session: Session, task: Task, annotator_id: int) -> str:
    sql = "SELECT name FROM _annotators WHERE task_id = :task AND annotator_id = :annotator"
    return str(session.one(sql, task=task.id, annotator=annotator_id))


def replace_results(session: Session, task: Task, results: dict[str, pa.Table]) -> None:
    """Put these rows, keyed by table, in place of all that was derived from the task's votes."""
    for derived in _DERIVED:
        session.delete(derived, task_id=task.id)
    for name, rows in results.items():
        session.append(getattr(quality, name), rows, task_id=task.id)


def replace_method_labels(session: Session, task: Task, method: str, rows: pa.Table) -> None:
    session.replace(quality.method_labels, rows, task_id=task.id, method=method)
