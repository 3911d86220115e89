"""Tasks, and the copy of their settings that the views read."""

import json
from dataclasses import dataclass
from typing import Any

from labelstore import plugins
from labelstore.db import same_answers
from labelstore.db.schema.records import tasks
from labelstore.db.session import Session
from labelstore.errors import InputError
from labelstore.protocols.kind import Kind
from labelstore.protocols.missing_kind import MissingKind
from labelstore.records import SPLITS
from labelstore.settings import Settings, TaskSettings

EVERY_TASK = "SELECT * FROM _tasks ORDER BY task_id"
WITH_FORMAT = "SELECT * FROM _tasks CROSS JOIN alembic_version"
"""Every format of the store must be able to answer this."""


@dataclass(frozen=True)
class Task:
    id: int
    name: str
    kind: Kind
    settings: TaskSettings


def listed(session: Session, settings: Settings) -> list[Task]:
    return [
        Task(row.task_id, row.name, _kind(row.kind), settings.task(row.name))
        for row in session.rows(EVERY_TASK)
    ]


def _kind(name: str) -> Kind:
    return plugins.KINDS.load(name) if name in plugins.KINDS else MissingKind(name)


def create(session: Session, name: str, kind: Kind, settings: TaskSettings) -> Task:
    # A deleted task leaves an event, so that its id is never used again.
    task_id = session.one(
        """SELECT coalesce(max(task_id), 0) + 1
        FROM (SELECT task_id FROM _tasks UNION ALL SELECT task_id FROM _events) AS used"""
    )
    session.insert(
        tasks,
        task_id=task_id,
        name=name,
        kind=kind.name,
        classes_closed=False,
        import_memory="{}",
        **_view_settings(settings),
    )
    return Task(task_id, name, kind, settings)


def check_name(name: str) -> None:
    if not (name.isprintable() and 0 < len(name) <= 200):
        raise InputError("A task's name is one line of 1 to 200 characters.")


def require_current(session: Session, task: Task) -> None:
    """Raise InputError if the task was renamed or deleted since an earlier session read it."""
    require_named(task, session.one("SELECT name FROM _tasks WHERE task_id = :task", task=task.id))


def require_named(task: Task, name_now: str | None) -> None:
    if name_now is None:
        raise InputError(f"Task {task.name!r} was deleted meanwhile, so this was not saved.")
    if name_now != task.name:
        raise InputError(
            f"Task {task.name!r} was renamed to {name_now!r} meanwhile, so this was not saved. "
            "Do it again under the new name."
        )


def out_of_step(rows: list[dict[str, Any]], settings: Settings) -> list[str]:
    """The names of the tasks, given the rows of EVERY_TASK, whose views follow other settings."""
    return [
        row["name"]
        for row in rows
        if not _view_settings(settings.task(row["name"])).items() <= row.items()
    ]


def apply_settings(session: Session, task: Task) -> None:
    """Make the views follow `task.settings`. In a rehearsal, this overrides them for a while."""
    if "comparison" in update(session, task, **_view_settings(task.settings)):
        same_answers.clear(session, task)
        same_answers.rebuild(session, task)


def import_memory(session: Session, task: Task) -> dict[str, Any]:
    """The choices made in earlier imports, which later ones follow."""
    sql = "SELECT import_memory FROM _tasks WHERE task_id = :task"
    return dict(json.loads(session.one(sql, task=task.id)))


def update(session: Session, task: Task, **columns: Any) -> list[str]:
    """Set columns of the task's row. Returns those that changed; with none, nothing is written."""
    rows = session.dicts("SELECT * FROM _tasks WHERE task_id = :task", task=task.id)
    row = rows[0] if rows else {}
    require_named(task, row.get("name"))
    changed = [column for column, value in columns.items() if row[column] != value]
    if changed:
        changes = ", ".join(f"{column} = :{column}" for column in columns)
        sql = f"UPDATE _tasks SET {changes} WHERE task_id = :task"
        session.execute(sql, task=task.id, **columns)
    return changed


def _view_settings(settings: TaskSettings) -> dict[str, Any]:
    comparison = settings.comparison
    return {
        "labels": settings.labels,
        "comparison": json.dumps(comparison) if comparison else None,
        "count_machine_votes": settings.count_machine_votes,
        "count_uncertain_votes": settings.count_uncertain_votes,
        **{f"min_agreement_{split}": settings.least("min_agreement", split) for split in SPLITS},
        **{f"min_votes_{split}": settings.least("min_votes", split) for split in SPLITS},
    }
