"""Figures for `status`, each for all tasks in one query."""

from typing import Any

from labelstore.db.session import Session


def open_flags(session: Session) -> dict[int, int]:
    sql = "SELECT task_id, count(*) FROM _flag_states WHERE state = 'open' GROUP BY task_id"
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
        WHERE e.kind <> 'consensus'
        GROUP BY e.task_id, e.kind ORDER BY min(e.revision)""",
        step=step,
    )
    kinds: dict[int, list[str]] = {}
    for task_id, kind in rows:
        kinds.setdefault(task_id, []).append(kind)
    return kinds
