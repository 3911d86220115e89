"""The first queries of `status` and `run`. Each covers all tasks at once."""

from collections.abc import Sequence
from typing import Any

from labelstore.db import runs
from labelstore.db.events import Event, Upkeep
from labelstore.db.runs import Run
from labelstore.db.session import Session
from labelstore.db.tasks import Task


def clocks(session: Session) -> dict[int, tuple[Any, ...]]:
    """By task: values that change with each event, and with each step that succeeds."""
    rows = session.rows(
        """SELECT * FROM (
            SELECT task_id, max(revision), max(happened_at) FROM _events GROUP BY task_id
        ) AS e JOIN (
            SELECT task_id, count(*) FROM _runs
            WHERE outcome = 'succeeded' AND step <> 'export' GROUP BY task_id
        ) AS r USING (task_id)"""
    )
    return {row[0]: tuple(row[1:]) for row in rows}


def last_runs(
    session: Session, tasks: Sequence[Task], *, only_successes: bool
) -> dict[tuple[int, str], Run]:
    """By task id and step."""
    ids = {task.name: task.id for task in tasks}
    last = runs.where(
        session,
        """run_id IN (
            SELECT max(run_id) FROM _runs
            WHERE task_id IN :tasks AND (outcome = 'succeeded' OR NOT :only_successes)
            GROUP BY task_id, step
        )""",
        2**31 - 1,
        tasks=[*ids.values()],
        only_successes=only_successes,
    )
    return {(ids[run.task], run.step): run for run in last}


def open_flags(session: Session) -> dict[int, int]:
    sql = "SELECT task_id, count(*) FROM _open_flags GROUP BY task_id"
    return dict(map(tuple, session.rows(sql)))


def last_trainings(session: Session) -> dict[str, dict[str, Any]]:
    """By task: its newest training, promoted or not, and the version that the views show."""
    rows = session.dicts(
        """SELECT v.task, v.version, v.model, v.trained_at, v.promoted, v.verdict,
            c.version AS in_use
        FROM model_versions v
        LEFT JOIN model_versions c ON c.task = v.task AND c.is_current
        WHERE v.version IN (SELECT max(run_id) FROM _trainings GROUP BY task_id)"""
    )
    return {row.pop("task"): row for row in rows}


def events_since(session: Session, step: str) -> dict[int, list[str]]:
    """By task: the kinds of event that the step's last success has not seen."""
    rows = session.rows(
        """SELECT e.task_id, e.kind
        FROM _events e
        JOIN (
            SELECT task_id, max(started_at) AS started_at FROM _runs
            WHERE step = :step AND outcome = 'succeeded' GROUP BY task_id
        ) AS r ON r.task_id = e.task_id AND e.happened_at > r.started_at
        WHERE e.kind NOT IN :unseen
        GROUP BY e.task_id, e.kind ORDER BY min(e.revision)""",
        step=step,
        unseen=[kind.value for kind in (Event.CONSENSUS, *Upkeep)],
    )
    kinds: dict[int, list[str]] = {}
    for row in rows:
        kinds.setdefault(row.task_id, []).append(row.kind)
    return kinds
