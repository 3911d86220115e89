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


@dataclass(frozen=True)
class ScheduledJob:
    name: str
    settings: JobSettings
    settled_at: datetime | None
    """No run is owed up to this time. None until a scheduler has met the job's schedule."""

    @property
    def due_at(self) -> datetime:
        """In the past if a run is owed, however many times were missed."""
        return self.settings.next_after(self.settled_at or datetime.now(UTC))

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
    """Whoever runs the job fills in how it ended."""

    outcome: str = "interrupted"
    message: str = ""
    error: str | None = None


def listed(workspace: Workspace) -> list[ScheduledJob]:
    scheduled = workspace.settings.scheduled
    if workspace.settings_path.exists() and not workspace.exists():
        workspace.create()  # settings alone make a store, which a job's inbox then fills
    with workspace.db.read() as session:
        settled = {key: at.replace(tzinfo=UTC) for key, at in jobs.settled(session).items()}
    return [
        ScheduledJob(name, job, settled.get((name, _schedule(job))))
        for name, job in scheduled.items()
    ]


def named(workspace: Workspace, name: str) -> ScheduledJob:
    every = {job.name: job for job in listed(workspace)}
    if name not in every:
        raise InputError(f"There is no job {name!r}. The store has: {', '.join(every)}.")
    return every[name]


def adopt(workspace: Workspace) -> list[ScheduledJob]:
    """The jobs. One with a new schedule owes its runs from now on, even if the machine is down."""
    every = listed(workspace)
    if all(job.settled_at for job in every):
        return every
    with workspace.db.write() as session:
        settled = jobs.settled(session)
        for job in every:
            if (job.name, _schedule(job.settings)) not in settled:
                jobs.settle(session, job.name, _schedule(job.settings), now())
    return listed(workspace)


def lock_name(job: str) -> str:
    """Held while the job runs, by whichever scheduler runs it."""
    return f"job-{job}"


@contextmanager
def recorded(workspace: Workspace, job: ScheduledJob, cause: str) -> Iterator[JobRun]:
    """For the holder of the job's lock. A run that is interrupted stays owed."""
    started, run = now(), JobRun()
    with workspace.db.write() as session:
        run_id = jobs.begin(session, job.name, cause)
    try:
        yield run
    finally:
        with workspace.db.write(publish=True) as session:
            jobs.finish(session, run_id, run.outcome, run.message, run.error)
            if run.outcome != "interrupted":
                jobs.settle(session, job.name, _schedule(job.settings), started)


def _schedule(job: JobSettings) -> str:
    return f"{job.cron} {job.timezone or ''}".strip()
