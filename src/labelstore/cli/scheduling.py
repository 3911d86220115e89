"""The command `schedule`."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from labelstore.cli import interrupted
from labelstore.cli.app import app, open_store
from labelstore.cli.output import say, show_table
from labelstore.cli.program import TRY_AGAIN
from labelstore.errors import InputError

_INTERRUPTED = (
    "Interrupted. Each import, step and export is saved whole or not at all, and "
    "`labelstore status` shows what is left to do."
)


@app.command("schedule")
def schedule(
    context: typer.Context,
    jobs: Annotated[
        list[str] | None, typer.Argument(metavar="[JOB]...", help="With --once: only these.")
    ] = None,
    once: Annotated[
        bool,
        typer.Option(
            "--once", help="Run the jobs now, and exit: 0, or 75 if trying again may help, or 1."
        ),
    ] = False,
    list_: Annotated[bool, typer.Option("--list", help="Show each job's next times.")] = False,
) -> None:
    """Run the jobs in labelstore.toml on their schedules. With none, everything at 03:30."""
    if not list_:
        interrupted.stop_also_on_sigterm(_INTERRUPTED if once else None)
    store = open_store(context)
    if list_:
        if once or jobs:
            raise InputError("--list shows every job and runs none. Give it alone.")
        _show_jobs(store.folder)
        return
    reports = store.schedule(*jobs or [], once=once, tell=_tell)
    if passing := [failure.may_pass for report in reports for failure in report.failures]:
        raise typer.Exit(TRY_AGAIN if all(passing) else 1)


def _tell(line: str) -> None:
    say(f"{datetime.now():%Y-%m-%d %H:%M:%S} {line}")


def _show_jobs(folder: Path) -> None:
    from labelstore.engine import jobs
    from labelstore.engine.workspace import Workspace

    rows = [
        [
            job.name,
            job.settings.cron,
            str(job.settings.zone),
            ", ".join(job.settings.tasks) or "all",
            ", ".join(job.settings.steps),
            ", ".join(["now (missed)"] * job.is_due + [_time(at) for at in job.next_times(3)]),
        ]
        for job in jobs.listed(Workspace(folder))
    ]
    show_table(["job", "cron", "time zone", "tasks", "steps", "next"], rows)


def _time(at: datetime) -> str:
    return f"{at:%a %Y-%m-%d} {at.time().isoformat('seconds' if at.second else 'minutes')}"
