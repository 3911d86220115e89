"""What is stale, running or failed. It reads the live database, and never publishes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from functools import partial
from typing import TypeVar

from labelstore.db import jobs as job_records
from labelstore.db import runs, status
from labelstore.db.runs import Run
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine import freshness, jobs, running
from labelstore.engine.freshness import StepState
from labelstore.engine.running import Facts
from labelstore.engine.workspace import Workspace
from labelstore.steps import sequence
from labelstore.upkeep import verify

Found = TypeVar("Found")

_OVERDUE_AFTER = timedelta(minutes=5)


def of_store(workspace: Workspace, task: str | None) -> Facts:
    every = workspace.tasks()
    tasks = _tasks(workspace, [workspace.task(task)] if task else every)
    scheduled = _jobs(workspace)
    with workspace.db.lock("probe"), workspace.db.lock(jobs.SCHEDULER_LOCK, wait=False) as free:
        scheduler_running = not free
    return {
        "store": str(workspace.folder),
        "tasks": tasks,
        "jobs": scheduled,
        "scheduler_running": scheduler_running,
        "problems": [
            *map(_with_remedy, verify.damage(workspace, thorough=False)),
            *_stray_names(workspace, [task.name for task in every]),
            *(problem for task in tasks for problem in _task_problems(task)),
            *(problem for job in scheduled for problem in _job_problems(job)),
        ],
    }


def recent_runs(workspace: Workspace, task: str | None, limit: int) -> list[Facts]:
    tasks = workspace.tasks([task] if task else None)
    with workspace.db.read() as session:
        recent = runs.recent(session, tasks, limit)
    by_name = {task.name: task for task in tasks}
    return [_plain(_confirmed(workspace, by_name[run.task], run)) for run in recent]


def recent_job_runs(workspace: Workspace, limit: int) -> list[Facts]:
    with workspace.db.read() as session:
        recent = job_records.recent(session, limit)
    return [_confirmed_job(workspace, run) for run in recent]


def _tasks(workspace: Workspace, tasks: Sequence[Task]) -> list[Facts]:
    step_states = freshness.step_states(workspace, tasks, sequence.STEPS, sequence.named)
    with workspace.db.read() as session:
        flags, trainings = status.open_flags(session), status.last_trainings(session)
        news = {step: status.events_since(session, step) for step in sequence.STEPS}
    return [
        {
            "task": task.name,
            "kind": task.kind.name,
            "open_flags": flags.get(task.id, 0),
            "model": trainings.get(task.name) and _in_utc(trainings[task.name]),
            "steps": {
                step: _step(workspace, task, step_state, news[step].get(task.id, []))
                for step, step_state in step_states[task.name].items()
            },
        }
        for task in tasks
    ]


def _step(workspace: Workspace, task: Task, step_state: StepState, events: list[str]) -> Facts:
    attempt = step_state.last_run and _confirmed(workspace, task, step_state.last_run)
    success, stale = step_state.last_success, step_state.is_stale
    if attempt is None:
        state = "never run"
    elif attempt.outcome == "running" or (stale and attempt.outcome != "succeeded"):
        state = attempt.outcome
    else:
        state = "stale" if stale else "up to date"
    return {
        "state": state,
        "stale": stale,
        "causes": events + _changed_settings(task, success) if stale and success else [],
        "last_run": attempt and _plain(attempt),
        "last_success": success and _plain(success),
    }


def _changed_settings(task: Task, since: Run) -> list[str]:
    now = runs.as_stored(sequence.named(since.step).settings(task))
    return [f"setting {name}" for name in now if since.settings.get(name) != now[name]]


def _jobs(workspace: Workspace) -> list[Facts]:
    with workspace.db.read() as session:
        latest = {run["job"]: run for run in job_records.latest(session)}
    described = []
    for job in jobs.listed(workspace):
        last = _confirmed_job(workspace, latest[job.name]) if job.name in latest else None
        is_running = last is not None and last["outcome"] == "running"
        is_late = job.due_at < datetime.now(UTC) - _OVERDUE_AFTER
        described.append(
            {
                "job": job.name,
                "cron": job.settings.cron,
                "timezone": str(job.settings.zone),
                "next": job.next_times(1)[0],
                "missed": job.due_at if is_late and not is_running else None,
                "last_run": last,
            }
        )
    return described


def _confirmed(workspace: Workspace, task: Task, run: Run) -> Run:
    """The run, as `interrupted` if it says `running` but its process has died."""
    if run.outcome != "running":
        return run
    lock = running.lock_name(task, run.step)
    ended = _if_free(workspace, lock, partial(runs.get, run_id=run.id))
    if ended is None:
        return run
    return replace(ended, outcome="interrupted") if ended.outcome == "running" else ended


def _confirmed_job(workspace: Workspace, run: Facts) -> Facts:
    if run["outcome"] == "running":
        read = partial(job_records.get, run=run["job_run"])
        if ended := _if_free(workspace, jobs.lock_name(run["job"]), read):
            run = ended | {"outcome": "interrupted"} if ended["outcome"] == "running" else ended
    return _in_utc(run)


def _if_free(workspace: Workspace, lock: str, read: Callable[[Session], Found]) -> Found | None:
    """None if the lock is held. Otherwise read the run again, since it may just have ended."""
    # Without the lock `probe`, two of these checks at once would mistake each other for the run.
    with workspace.db.lock("probe"), workspace.db.lock(lock, wait=False) as free:
        if not free:
            return None
        with workspace.db.read() as session:
            return read(session)


def _plain(run: Run) -> Facts:
    return _in_utc(
        {
            "run": run.id,
            "task": run.task,
            "step": run.step,
            "outcome": run.outcome,
            "started_at": run.started_at,
            "finished_at": run.finished_at,
            "seconds": run.finished_at and (run.finished_at - run.started_at).total_seconds(),
            "message": run.summary.get("message"),
            "error": run.error,
            "summary": run.summary,
        }
    )


def _in_utc(facts: Facts) -> Facts:
    return {
        name: value.replace(tzinfo=UTC) if isinstance(value, datetime) else value
        for name, value in facts.items()
    }


def _with_remedy(damage: str) -> str:
    return damage if "--repair" in damage else f"{damage} Run `labelstore verify --repair`."


def _stray_names(workspace: Workspace, tasks: list[str]) -> list[str]:
    settings = workspace.settings
    places = [(f"[tasks.{name}]", name) for name in settings.tasks] + [
        (f"{name!r} in [jobs.{job}]", name)
        for job in settings.jobs
        for name in settings.jobs[job].tasks
    ]
    return [
        f"{place} in {workspace.settings_path.name} matches no task."
        + "".join(f" Did you mean {close}?" for close in get_close_matches(name, tasks, 1))
        for place, name in places
        if name not in tasks
    ]


def _task_problems(task: Facts) -> list[str]:
    problems = [
        _ended_badly(f"{task['task']}, {name}", step["last_run"])
        for name, step in task["steps"].items()
        if step["state"] in ("failed", "interrupted")
    ]
    # If no model is in use, this one was retired, as by `detach`, which is not a problem.
    if (model := task["model"]) and not model["promoted"] and model["in_use"] is not None:
        problems.append(
            f"{task['task']}: model {model['version']} was not promoted, and "
            f"{model['in_use']} stays in use. {model['verdict']}"
        )
    return problems


def _job_problems(job: Facts) -> list[str]:
    problems = []
    if job["last_run"] and job["last_run"]["outcome"] in ("failed", "interrupted"):
        problems.append(_ended_badly(f"Job {job['job']}", job["last_run"]))
    if job["missed"]:
        problems.append(
            f"Job {job['job']} missed its run of {job['missed']:%Y-%m-%d %H:%M} UTC. "
            "`labelstore schedule` makes it up when it starts."
        )
    return problems


def _ended_badly(what: str, run: Facts) -> str:
    if run["outcome"] == "failed":
        return f"{what} failed: {run['error']}"
    return f"{what} was interrupted. Nothing is half done, and the next run takes it up."
