"""The jobs in a store's settings: when each is due, and the record of its runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from labelstore.db import jobs
from labelstore.db.session import now
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError
from labelstore.settings.jobs import JobSettings

SCHEDULER_LOCK = "scheduler"
"""While a process holds this lock, `status` says that a scheduler is running."""


@dataclass(frozen=True)
class ScheduledJob:
    name: str
    settings: JobSettings
    done_until: datetime | None
    """When it last started, or a scheduler first saw its schedule. None before either."""

    @property
    def due_at(self) -> datetime:
        """This is in the past if a run was missed. One run makes up for all that were missed."""
        return self.settings.next_after(self.done_until or datetime.now(UTC))

    @property
    def is_due(self) -> bool:
        return self.due_at <= datetime.now(UTC)

    def next_times(self, how_many: int) -> list[datetime]:
        times = [datetime.now(UTC)]
        for _ in range(how_many):
            times.append(self.settings.next_after(times[-1]))
        return [time.astimezone(self.settings.zone) for time in times[1:]]


@dataclass
class JobRun:
    """How a run of a job ended. The runner fills it in."""

    outcome: str = "interrupted"
    message: str = ""
    error: str | None = None


def listed(workspace: Workspace) -> list[ScheduledJob]:
    scheduled = workspace.settings.scheduled
    if workspace.settings_path.exists() and not workspace.exists():
        workspace.create()  # so that a job can import into a folder that has only settings
    with workspace.db.read() as session:
        done = {key: at.replace(tzinfo=UTC) for key, at in jobs.done_until(session).items()}
    return [
        ScheduledJob(name, job, done.get((name, _schedule(job)))) for name, job in scheduled.items()
    ]


def named(workspace: Workspace, name: str) -> ScheduledJob:
    every = {job.name: job for job in listed(workspace)}
    if name not in every:
        raise InputError(f"There is no job {name!r}. The store has: {', '.join(every)}.")
    return every[name]


def register(workspace: Workspace) -> list[ScheduledJob]:
    """List the jobs, and record new schedules so that runs missed from now on are made up."""
    every = listed(workspace)
    if all(job.done_until for job in every):
        return every
    with workspace.db.write() as session:
        done = jobs.done_until(session)
        for job in every:
            if (job.name, _schedule(job.settings)) not in done:
                jobs.set_done_until(session, job.name, _schedule(job.settings), now())
    return listed(workspace)


def lock_name(job: str) -> str:
    """The lock is held while the job runs, so that only one process on one host runs it."""
    return f"job-{job}"


@contextmanager
def recorded(workspace: Workspace, job: ScheduledJob, cause: str) -> Iterator[JobRun]:
    """Record a run. The caller holds the job's lock. An interrupted job stays due."""
    started, run = now(), JobRun()
    with workspace.db.write() as session:
        run_id = jobs.begin(session, job.name, cause)
    try:
        yield run
    finally:
        with workspace.db.write(publish=True) as session:
            jobs.finish(session, run_id, run.outcome, run.message, run.error)
            if run.outcome != "interrupted":
                jobs.set_done_until(session, job.name, _schedule(job.settings), started)


def _schedule(job: JobSettings) -> str:
    return f"{job.cron} {job.timezone or ''}".strip()
