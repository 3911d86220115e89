"""The record of each run of a step."""

import json
import sys
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import orjson

from labelstore.db import events
from labelstore.db.schema.records import runs
from labelstore.db.session import Session, now
from labelstore.db.tasks import Task, require_current

_LIBRARIES = ("labelstore", "numpy", "numba", "duckdb", "torch", "transformers", "sklearn")


@dataclass(frozen=True)
class Run:
    id: int
    task: str
    step: str
    outcome: str
    """running, succeeded, failed or interrupted."""
    started_at: datetime
    finished_at: datetime | None
    revision: int
    """The last event that its labels reflect."""
    inputs: dict[str, Any]
    settings: dict[str, Any]
    summary: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    reused: bool = False
    """Whether it was found up to date, and so not run again."""


def begin(
    session: Session, task: Task, step: str, inputs: dict[str, Any], settings: dict[str, Any]
) -> Run:
    require_current(session, task)
    run_id = session.one("SELECT coalesce(max(run_id), 0) + 1 FROM _runs")
    session.insert(
        runs,
        run_id=run_id,
        task_id=task.id,
        step=step,
        outcome="running",
        started_at=now(),
        labels_revision=events.latest(session, task),
        inputs=as_json(inputs),
        settings=as_json(settings),
        summary="{}",
    )
    return get(session, run_id)


def finish(
    session: Session, run: Run, outcome: str, summary: dict[str, Any], error: str | None = None
) -> Run:
    if outcome == "succeeded":
        session.results.append(f"{run.task}: {run.step} (run {run.id})")
    session.execute(
        """UPDATE _runs SET outcome = :outcome, finished_at = :now, summary = :summary,
        error = :error, versions = :versions WHERE run_id = :run AND outcome <> 'succeeded'""",
        run=run.id,
        outcome=outcome,
        now=now(),
        summary=as_json(summary),
        error=error,
        versions=as_json(_versions()),
    )
    return get(session, run.id)


def set_revision(session: Session, run: Run, revision: int) -> None:
    sql = "UPDATE _runs SET labels_revision = :revision WHERE run_id = :run"
    session.execute(sql, revision=revision, run=run.id)


def mark_interrupted(session: Session, task: Task, step: str) -> None:
    """The caller holds the step's lock, so any run that still says `running` was interrupted."""
    abandoned = "task_id = :task AND step = :step AND outcome = 'running'"
    if session.rows(f"SELECT 1 FROM _runs WHERE {abandoned}", task=task.id, step=step):
        sql = f"UPDATE _runs SET outcome = 'interrupted' WHERE {abandoned}"
        session.execute(sql, task=task.id, step=step)


def unfinished_steps(session: Session, task: Task) -> list[str]:
    """The steps that are running, or whose process died."""
    sql = "SELECT DISTINCT step FROM _runs WHERE task_id = :task AND outcome = 'running'"
    return [row.step for row in session.rows(sql, task=task.id)]


def get(session: Session, run_id: int) -> Run:
    return where(session, "run_id = :run", 1, run=run_id)[0]


def last_success(session: Session, task: Task, step: str) -> Run | None:
    condition = "task_id = :task AND step = :step AND outcome = 'succeeded'"
    return next(iter(where(session, condition, 1, task=task.id, step=step)), None)


def recent(session: Session, tasks: list[Task], limit: int) -> list[Run]:
    """Newest first."""
    return where(session, "task_id IN :tasks", limit, tasks=[task.id for task in tasks])


def as_stored(values: dict[str, Any]) -> dict[str, Any]:
    """Inputs or settings as they come back from a run's record, for comparing with one."""
    return dict(json.loads(as_json(values)))


def where(session: Session, condition: str, limit: int, **values: Any) -> list[Run]:
    rows = session.rows(
        f"""SELECT r.*, t.name FROM _runs r JOIN _tasks t USING (task_id)
        WHERE {condition} ORDER BY run_id DESC LIMIT :n""",
        n=limit,
        **values,
    )
    return [
        Run(
            id=row.run_id,
            task=row.name,
            step=row.step,
            outcome=row.outcome,
            started_at=row.started_at,
            finished_at=row.finished_at,
            revision=row.labels_revision,
            inputs=json.loads(row.inputs),
            settings=json.loads(row.settings),
            summary=json.loads(row.summary),
            error=row.error,
        )
        for row in rows
    ]


def _versions() -> dict[str, str]:
    return {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}


def as_json(values: dict[str, Any]) -> str:
    """NumPy's numbers become plain ones, and NaN becomes null."""
    return orjson.dumps(
        values, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    ).decode()
