"""The long-lived scheduler. APScheduler wakes each job, and the store says whether it is due."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from labelstore.errors import LabelstoreError
from labelstore.scheduler.job import Report, Runner
from labelstore.scheduler.parts import Failure, Tell
from labelstore.scheduler.timetable import Timetable
from labelstore.settings.jobs import JobSettings

_LOOK_AGAIN = 2
"""Seconds between looks at the settings, and at a job that another scheduler holds."""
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
        self._timetable = Timetable(runner.folder)
        self._jobs: dict[str, JobSettings] = {}
        self._trouble = ""
        # The second instance covers a time that comes just as the first is ending.
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            job_defaults={"misfire_grace_time": None, "coalesce": True, "max_instances": 2},
        )
        logging.getLogger("apscheduler").setLevel(logging.ERROR)  # skipping a third is no news

    def serve(self) -> None:
        self._follow_settings()
        self._scheduler.start()
        try:
            with suppress(KeyboardInterrupt):
                while True:
                    self._keep_watch()
        finally:
            self._stop.set()
            self._scheduler.shutdown()
            self._runner.tell("Stopped.")

    def _keep_watch(self) -> None:
        try:
            with self._timetable.announce_scheduler():
                self._follow_settings()
                self._stop.wait(_LOOK_AGAIN)
            self._trouble = ""
        except (LabelstoreError, OSError) as error:
            if str(error) != self._trouble:
                self._trouble = str(error)
                self._runner.tell(self._trouble)
            self._stop.wait(_LOOK_AGAIN)
        self._scheduler.wakeup()  # its timer stands still while the machine sleeps

    def _follow_settings(self) -> None:
        if self._runner.reread_settings().scheduled == self._jobs:
            return
        jobs = self._timetable.adopt_jobs()
        self._jobs = {job.name: job.settings for job in jobs}
        self._scheduler.remove_all_jobs()
        for job in jobs:
            trigger, due = _CronTrigger(job.settings), job.due_at
            self._scheduler.add_job(self._attend, trigger, [job.name], next_run_time=due)
            when = f"{due.astimezone(job.settings.zone):%Y-%m-%d %H:%M:%S %Z}"
            self._runner.tell(
                f"{job.name}: making up the run of {when}."
                if job.is_due
                else f"{job.name}: next run at {when}."
            )

    def _attend(self, name: str) -> None:
        """Stay until the job owes nothing: a scheduler that holds it may die before it is done."""
        alerted = False
        with suppress(KeyboardInterrupt):
            while name in self._jobs and not self._stop.is_set():
                try:
                    if self._is_settled(name):
                        return
                except Exception as error:
                    if not alerted:
                        self._runner.conclude(Report(name, [], [Failure.of(error)]))
                    alerted = True
                    self._stop.wait(_AFTER_STORE_FAILURE)

    def _is_settled(self, name: str) -> bool:
        with self._timetable.claim(name, wait=False) as claimed:
            if claimed:
                job = self._timetable.job(name)
                if not job.is_due:
                    return True
                is_late = job.due_at < datetime.now(UTC) - _LATE
                self._runner.run(job, "catch-up" if is_late else "schedule")
                return False
        self._stop.wait(_LOOK_AGAIN)
        return False
