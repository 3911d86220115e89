"""One run of a job: its parts in order, each with retries, then the alert."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from threading import Event

from labelstore.engine import jobs
from labelstore.engine.workspace import Workspace
from labelstore.scheduler import inbox
from labelstore.scheduler.child import Child
from labelstore.scheduler.parts import Failure, JobPart, Tell
from labelstore.settings import cron
from labelstore.settings.jobs import JobSettings, ScheduleSettings
from labelstore.store import Store

_ALERT_SECONDS = 300


@dataclass(frozen=True)
class Report:
    job: str
    lines: list[str] = field(default_factory=list)
    """What was done."""
    failures: list[Failure] = field(default_factory=list)

    @property
    def outcome(self) -> str:
        return "failed" if self.failures else "succeeded"

    @property
    def reasons(self) -> list[str]:
        return [failure.reason for failure in self.failures]


def run_once(folder: Path, names: Sequence[str], tell: Tell) -> list[Report]:
    """Run these jobs, or all, now. One that is running elsewhere is waited for."""
    runner = Runner(folder, tell, Event())
    workspace, scheduled = runner.workspace, runner.reread_settings().scheduled
    for unknown in set(names) - set(scheduled):
        jobs.named(workspace, unknown)  # raises the error that lists the jobs
    reports = []
    for name in names or scheduled:
        try:
            jobs.named(workspace, name)  # makes the store, if only its settings are there
            with workspace.db.lock(jobs.lock_name(name)):
                reports.append(runner.run(jobs.named(workspace, name), "once"))
        except Exception as error:
            reports.append(runner.conclude(Report(name, [], [Failure.of(error)])))
    return reports


class Runner:
    def __init__(self, folder: Path, tell: Tell, stop: Event) -> None:
        self.folder, self._tell, self.stop = folder, tell, stop
        self.workspace, self._store = Workspace(folder), Store(folder)
        self._settings = ScheduleSettings.model_validate({})

    def tell(self, line: str) -> None:
        with suppress(OSError):  # a log on a full disk must stop neither a job nor its alert
            self._tell(line)

    def reread_settings(self) -> ScheduleSettings:
        """The last valid settings are kept, so that the alert still runs if the file breaks."""
        self._settings = self.workspace.settings
        return self._settings

    def run(self, job: jobs.ScheduledJob, cause: str) -> Report:
        """The caller holds the job's lock. Raises KeyboardInterrupt once `stop` is set."""
        report = Report(job.name)
        self.tell(f"{job.name}: started.")
        with (
            jobs.recorded(self.workspace, job, cause) as run,
            Child(self.folder, self.stop) as child,
        ):
            for parts in (self._imports, self._steps, self._exports):
                try:
                    for part in parts(job.settings, report):
                        self._do(child, part, job.settings, report)
                except Exception as error:
                    report.failures.append(Failure.of(error))
            if not report.lines and not report.failures:
                self._note(report, "Nothing new.")
            run.outcome, run.message = report.outcome, "\n".join(report.lines)
            run.error = "\n".join(report.reasons) or None
        return self.conclude(report)

    def conclude(self, report: Report) -> Report:
        """Tell the outcome, and run the alert. Users' text goes only to its standard input."""
        self.tell("\n  ".join([f"{report.job}: {report.outcome}.", *report.reasons]))
        command = self._settings.on_failure if report.failures else self._settings.on_success
        if command is None:
            return report
        heading = f"Job {report.job} of {self.folder} {report.outcome}."
        facts = {"STORE": str(self.folder), "JOB": report.job, "OUTCOME": report.outcome}
        try:
            subprocess.run(
                command,
                shell=isinstance(command, str),
                input="\n".join([heading, *report.reasons, *report.lines, ""]).encode(),
                env=os.environ | {f"LABELSTORE_{name}": value for name, value in facts.items()},
                cwd=self.folder,
                timeout=_ALERT_SECONDS,
                check=True,
            )
        except subprocess.CalledProcessError as error:
            self.tell(f"{report.job}: the alert ended with code {error.returncode}.")
        except subprocess.TimeoutExpired:
            self.tell(f"{report.job}: the alert was stopped after {_ALERT_SECONDS} seconds.")
        except OSError as error:
            self.tell(f"{report.job}: the alert could not start: {error}.")
        return report

    def _imports(self, job: JobSettings, report: Report) -> Iterator[JobPart]:
        if "import" not in job.steps:
            return
        ready, unfinished = inbox.new_files(self.workspace, job, self.stop)
        for file in unfinished:
            self._note(report, f"{file.path} is still being written, and waits for the next run.")
        for file in ready:
            arguments = {"file": file, "options": job.import_options}
            yield JobPart("import", f"import {file.path}", arguments)

    def _steps(self, job: JobSettings, report: Report) -> Iterator[JobPart]:
        steps = [step for step in job.steps if step not in ("import", "export")]
        if not steps:
            return
        stale, known = self._store.stale(*steps), self._store.tasks()
        for task in job.tasks or stale:
            if task in stale or task not in known:  # running an unknown task fails, and says why
                yield JobPart("run", task, {"task": task, "steps": steps, "device": job.device})

    def _exports(self, job: JobSettings, report: Report) -> Iterator[JobPart]:
        for export in job.exports:
            options = {"task": job.only_task} | (export.model_extra or {})
            yield JobPart("export", f"export {export.to}", {"to": export.to, "options": options})

    def _do(self, child: Child, part: JobPart, job: JobSettings, report: Report) -> None:
        attempt = partial(child.do, part, job.time_limit, partial(self._note, report))
        failure = attempt()
        for retry in range(job.retries):
            if failure is None or not failure.may_pass:
                break
            wait = cron.seconds(job.retry_wait) * 2**retry
            self._note(report, f"{part.title}: {failure.reason} Trying again in {wait} s.")
            if self.stop.wait(wait):
                raise KeyboardInterrupt
            failure = attempt()
        if failure:
            report.failures.append(replace(failure, reason=f"{part.title}: {failure.reason}"))

    def _note(self, report: Report, line: str) -> None:
        report.lines.append(line)
        self.tell(f"{report.job}: " + line.replace("\n", "\n  "))
