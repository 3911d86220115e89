"""The long-lived scheduler. APScheduler wakes each job, and the store says whether it is due."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from labelstore.engine import jobs
from labelstore.errors import LabelstoreError
from labelstore.scheduler.job import Report, Runner
from labelstore.scheduler.parts import Failure, Tell
from labelstore.settings.jobs import JobSettings

_POLL_SECONDS = 2
"""How often the settings are read, and a job that another scheduler runs is checked."""
_AFTER_STORE_FAILURE = 60
_LATE = timedelta(minutes=1)


def serve(folder: Path, tell: Tell) -> None:
    """Run the jobs on their schedules, until a KeyboardInterrupt."""
    _Service(Runner(folder, tell, Event())).serve()


class _CronTrigger(BaseTrigger):  # type: ignore[misc]
    """`settings.cron` says why APScheduler's own will not do."""

    def __init__(self, job: JobSettings) -> None:
        self._job = job

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
        return self._job.next_after(now)


class _Service:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._stop = runner, runner.stop
        self._workspace = runner.workspace
        self._jobs: dict[str, JobSettings] = {}
        self._last_error = ""
        # A second instance is allowed, for a scheduled time that comes just as a run is ending.
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            job_defaults={"misfire_grace_time": None, "coalesce": True, "max_instances": 2},
        )
        logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns when it skips a third

    def serve(self) -> None:
        self._follow_settings()
        self._scheduler.start()
        try:
            with suppress(KeyboardInterrupt):
                while True:
                    self._poll()
        finally:
            self._stop.set()
            self._scheduler.shutdown()
            self._runner.tell("Stopped.")

    def _poll(self) -> None:
        try:
            with self._workspace.db.lock(jobs.SCHEDULER_LOCK, wait=False):
                self._follow_settings()
                self._stop.wait(_POLL_SECONDS)
            self._last_error = ""
        except (LabelstoreError, OSError) as error:
            if str(error) != self._last_error:
                self._last_error = str(error)
                self._runner.tell(self._last_error)
            self._stop.wait(_POLL_SECONDS)
        self._scheduler.wakeup()  # its timer stands still while the machine sleeps

    def _follow_settings(self) -> None:
        if self._runner.reread_settings().scheduled == self._jobs:
            return
        registered = jobs.register(self._workspace)
        self._jobs = {job.name: job.settings for job in registered}
        self._scheduler.remove_all_jobs()
        for job in registered:
            trigger, due = _CronTrigger(job.settings), job.due_at
            self._scheduler.add_job(self._run_while_due, trigger, [job.name], next_run_time=due)
            when = f"{due.astimezone(job.settings.zone):%Y-%m-%d %H:%M:%S %Z}"
            self._runner.tell(
                f"{job.name}: making up the run of {when}."
                if job.is_due
                else f"{job.name}: next run at {when}."
            )

    def _run_while_due(self, name: str) -> None:
        """Keep trying until the job is not due, since another scheduler that runs it may die."""
        alerted = False
        with suppress(KeyboardInterrupt):
            while name in self._jobs and not self._stop.is_set():
                try:
                    if self._try_once(name):
                        return
                except Exception as error:
                    if not alerted:
                        self._runner.conclude(Report(name, [], [Failure.of(error)]))
                    alerted = True
                    self._stop.wait(_AFTER_STORE_FAILURE)

    def _try_once(self, name: str) -> bool:
        """Run the job if it is due and free. Returns whether there was nothing left to do."""
        with self._workspace.db.lock(jobs.lock_name(name), wait=False) as claimed:
            if claimed:
                job = jobs.named(self._workspace, name)
                if not job.is_due:
                    return True
                is_late = job.due_at < datetime.now(UTC) - _LATE
                self._runner.run(job, "catch-up" if is_late else "schedule")
                return False
        self._stop.wait(_POLL_SECONDS)
        return False
