"""Renaming and erasing wait for running work, which would otherwise write the old names back."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from labelstore.db import jobs as job_records
from labelstore.db import runs
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine import jobs, running
from labelstore.engine.workspace import Workspace
from labelstore.progress import log

Result = TypeVar("Result")


def when_idle(
    workspace: Workspace,
    task: Task | None,
    change: Callable[[Session], Result],
    around: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Result:
    """Commit a change while no job runs, and no step of this task. It waits without locks."""
    while True:
        with around(), workspace.db.write() as session:
            if not (busy := _busy(workspace, session, task)):
                return change(session)
        lock, title = busy
        log.info("Waiting for %s to end.", title)
        with workspace.db.lock(lock):
            pass


def _busy(workspace: Workspace, session: Session, task: Task | None) -> tuple[str, str] | None:
    """The lock and description of something that runs. A run whose lock is free has died."""
    locks = {jobs.lock_name(job): f"the job {job}" for job in job_records.unfinished(session)}
    if task:
        steps = runs.unfinished_steps(session, task)
        locks |= {running.lock_name(task, step): f"{step} on {task.name!r}" for step in steps}
    for lock, title in locks.items():
        with workspace.db.lock(lock, wait=False) as is_free:
            if not is_free:
                return lock, title
    return None
