"""What the scheduler asks of a store, besides the verbs that its jobs run."""

from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from labelstore.db import jobs as records
from labelstore.db import task_edits
from labelstore.db.jobs import InboxFile
from labelstore.engine import freshness, jobs
from labelstore.engine.jobs import JobRun, ScheduledJob
from labelstore.settings.jobs import ScheduleSettings
from labelstore.store import Store

__all__ = ["InboxFile", "JobRun", "ScheduledJob", "Timetable"]


class Timetable(Store):
    def night_settings(self) -> ScheduleSettings:
        return self._workspace.settings

    def jobs(self) -> list[ScheduledJob]:
        return jobs.listed(self._workspace)

    def job(self, name: str) -> ScheduledJob:
        return jobs.named(self._workspace, name)

    def adopt_jobs(self) -> list[ScheduledJob]:
        """The jobs, which from now on owe every run that they miss."""
        return jobs.adopt(self._workspace)

    def announce_scheduler(self) -> AbstractContextManager[bool]:
        """While this is held, `status` says that a scheduler is running."""
        return self._workspace.db.lock(jobs.SCHEDULER_LOCK, wait=False)

    def claim(self, job: str, *, wait: bool) -> AbstractContextManager[bool]:
        """The right to run a job, which one process on one host has at a time."""
        return self._workspace.db.lock(jobs.lock_name(job), wait=wait)

    def recorded(self, job: ScheduledJob, cause: str) -> AbstractContextManager[JobRun]:
        return jobs.recorded(self._workspace, job, cause)

    def refresh_export(self, folder: Path, options: dict[str, Any]) -> bool:
        """Export, unless that would give what the folder has. Returns whether it did."""
        task = self._workspace.task(options.get("task"))
        export = partial(self.export, folder, **options)
        return freshness.refresh_export(self._workspace, task, folder, options, export)

    def tasks_by_any_name(self) -> dict[str, str]:
        """Each task's name, by that name and by its earlier ones."""
        with self._workspace.db.read() as session:
            return task_edits.by_any_name(session)

    def imported_files(self) -> set[InboxFile]:
        with self._workspace.db.read() as session:
            return records.imported_files(session)

    def note_imported(self, file: InboxFile) -> None:
        with self._workspace.db.write() as session:
            records.note_imported(session, file)
