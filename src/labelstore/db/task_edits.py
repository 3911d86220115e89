"""Listing, renaming and deleting whole tasks."""

from dataclasses import replace
from typing import Any

from labelstore.db import events, jobs, schema, tasks
from labelstore.db.events import Upkeep
from labelstore.db.schema import records
from labelstore.db.session import Session
from labelstore.db.tasks import Task

_FROM = "from "
_COUNTED = {
    "n_items": "_items WHERE NOT retired",
    "n_annotators": "_annotators",
    "n_annotations": "_annotations",
    "n_gold": "_current_gold",
    "n_decisions": "_current_decisions",
    "n_attachments": "_attachments",
    "n_trainings": "_trainings",
}


def sizes(session: Session) -> list[dict[str, Any]]:
    """For each task: its name, its kind, and how much of everything it holds."""
    counts = ", ".join(f"coalesce({name}, 0) AS {name}" for name in _COUNTED)
    joins = " ".join(
        f"""LEFT JOIN (SELECT task_id, count(*) AS {name} FROM {rows} GROUP BY task_id)
        AS of_{name} USING (task_id)"""
        for name, rows in _COUNTED.items()
    )
    return session.dicts(f"SELECT name, kind, {counts} FROM _tasks {joins} ORDER BY task_id")


def rename(session: Session, task: Task, new: str) -> None:
    tasks.update(session, task, name=new)
    events.record(session, replace(task, name=new), Upkeep.RENAME, f"{_FROM}{task.name}")
    jobs.rename_task(session, task.name, new)


def by_any_name(session: Session) -> dict[str, str]:
    """Each task's name, by every name that it has had and no other task has taken since."""
    renamings = session.rows(
        """SELECT detail, name FROM _events e JOIN _tasks USING (task_id)
        WHERE e.kind = :kind ORDER BY revision""",
        kind=Upkeep.RENAME.value,
    )
    former = {row.detail.removeprefix(_FROM): row.name for row in renamings}
    return former | {row.name: row.name for row in session.rows("SELECT name FROM _tasks")}


def delete(session: Session, task: Task) -> None:
    """Only the event of the deletion stays, since the store's revision must never decrease."""
    revision = events.record(session, task, Upkeep.DELETE)
    for table in schema.whole().tables.values():
        if "task_id" in table.columns and table is not records.events:
            session.delete(table, task_id=task.id)
    sql = "DELETE FROM _events WHERE task_id = :task AND revision < :revision"
    session.execute(sql, task=task.id, revision=revision)
