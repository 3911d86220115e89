"""The commands `status` and `runs`."""

import json
from datetime import datetime
from typing import Annotated, Any

import typer

from labelstore.cli.app import app, open_store
from labelstore.cli.output import count, note, say, show_table

OneTask = Annotated[str | None, typer.Option(metavar="NAME", help="Only this task.")]
AsJson = Annotated[bool, typer.Option("--json", help="As JSON, for programs.")]
_MOST_IN_FULL = 10
"""With more tasks than this, each gets one line."""


@app.command("status")
def status(
    context: typer.Context,
    task: OneTask = None,
    as_json: AsJson = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if there is a problem, for monitors.")
    ] = False,
) -> None:
    """Say what is stale, running or failed, and what runs next."""
    found = open_store(context).status(task)
    if as_json:
        _show_json(found)
    else:
        _show_tasks(found["tasks"])
        _show_jobs(found["jobs"], found["scheduler_running"])
        if found["problems"]:
            say(f"\n{count(len(found['problems']), 'problem')}:")
        for problem in found["problems"]:
            say("  " + _indented(problem, 4))
    if check and found["problems"]:
        raise typer.Exit(1)


@app.command("runs")
def runs(
    context: typer.Context,
    task: OneTask = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="How many.")] = 20,
    jobs: Annotated[
        bool, typer.Option("--jobs", help="The scheduler's jobs, in place of steps.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the last runs, newest first, with what each changed or why it failed."""
    store = open_store(context)
    found = store.job_runs(limit=limit) if jobs else store.runs(task, limit=limit)
    names = ["job_run", "job", "cause"] if jobs else ["run", "task", "step"]
    if as_json:
        _show_json(found)
    elif not found:
        note("Nothing has run yet.")
    else:
        rows = [
            [
                *(run[name] for name in names),
                _local(run["started_at"]),
                _took(run),
                run["outcome"],
                _first_line(run["error"] or run["message"] or ""),
            ]
            for run in found
        ]
        show_table([*names, "started", "took", "outcome", "result"], rows)


def _show_tasks(tasks: list[dict[str, Any]]) -> None:
    if len(tasks) > _MOST_IN_FULL:
        rows = [
            [task["task"], *(step["state"] for step in task["steps"].values()), task["open_flags"]]
            for task in tasks
        ]
        show_table(["task", *tasks[0]["steps"], "open flags"], rows)
        say()
        return
    for task in tasks:
        say(f"Task {task['task']} ({task['kind']}): {count(task['open_flags'], 'open flag')}")
        for name, step in task["steps"].items():
            say(f"  {name:<11}{_state(step)}")
            if (success := step["last_success"]) and success["message"]:
                line = f"{_local(success['finished_at'])}: {_result(success)}"
                say(" " * 13 + _indented(line, 13))
        say()


def _state(step: dict[str, Any]) -> str:
    if step["state"] in ("running", "failed", "interrupted"):
        return f"{step['state']} (started {_local(step['last_run']['started_at'])})"
    return f"stale (changed: {', '.join(step['causes'])})" if step["causes"] else str(step["state"])


def _result(run: dict[str, Any]) -> str:
    new_votes = run["summary"].get("new_votes", 0)
    news = f"{count(new_votes, 'new vote')}. " if new_votes > 0 else ""
    return f"{news}{run['message']}"


def _show_jobs(jobs: list[dict[str, Any]], scheduler_running: bool) -> None:
    for job in jobs:
        last = job["last_run"]
        before = f"; last {_local(last['started_at'])}, {last['outcome']}" if last else ""
        when = f"{job['cron']}, {job['timezone']}"
        say(f"Job {job['job']} ({when}): next {_local(job['next'])}{before}")
    say("A scheduler is running." if scheduler_running else "No scheduler is running.")


def _first_line(text: str) -> str:
    first, _, rest = text.partition("\n")
    return f"{first} ..." if rest else first


def _took(run: dict[str, Any]) -> str:
    if not run["finished_at"]:
        return ""
    seconds = (run["finished_at"] - run["started_at"]).total_seconds()
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def _local(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M %Z}"


def _indented(text: str, width: int) -> str:
    return text.replace("\n", "\n" + " " * width)


def _show_json(found: object) -> None:
    print(json.dumps(found, indent=2, default=datetime.isoformat))
