"""The scheduler's records: when each job last ran, its runs, and the files that it imported."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa

from labelstore.db.schema.jobs import inbox_files, job_runs, jobs
from labelstore.db.session import Session, now


class InboxFile(NamedTuple):
    task: str
    """Empty for the store's only task."""
    path: str
    """Relative to the store, where the inbox is."""
    size: int
    modified_ns: int

    def unnamed(self) -> "InboxFile":
        """What is kept of a file whose path or task was erased: enough not to import it again."""
        return self._replace(task="", path="")


def done_until(session: Session) -> dict[tuple[str, str], datetime]:
    """By job and schedule: the job is due at its first scheduled time after this one."""
    return {(row.job, row.schedule): row.settled_at for row in session.rows("SELECT * FROM _jobs")}


def set_done_until(session: Session, job: str, schedule: str, at: datetime) -> None:
    session.delete(jobs, job=job)
    session.insert(jobs, job=job, schedule=schedule, settled_at=at)


def begin(session: Session, job: str, cause: str) -> int:
    """The caller holds the job's lock, so any run that still says `running` was interrupted."""
    session.execute(
        "UPDATE _job_runs SET outcome = 'interrupted' WHERE job = :job AND outcome = 'running'",
        job=job,
    )
    run: int = session.one("SELECT coalesce(max(job_run_id), 0) + 1 FROM _job_runs")
    session.insert(
        job_runs, job_run_id=run, job=job, cause=cause, outcome="running", started_at=now()
    )
    return run


def finish(session: Session, run: int, outcome: str, message: str, error: str | None) -> None:
    session.execute(
        """UPDATE _job_runs SET outcome = :outcome, finished_at = :now, message = :message,
        error = :error WHERE job_run_id = :run""",
        run=run,
        outcome=outcome,
        now=now(),
        message=message,
        error=error,
    )


def recent(session: Session, limit: int) -> list[dict[str, Any]]:
    return session.dicts("SELECT * FROM job_runs ORDER BY job_run DESC LIMIT :n", n=limit)


def latest(session: Session) -> list[dict[str, Any]]:
    """Each job's last run."""
    return session.dicts(
        "SELECT * FROM job_runs WHERE job_run IN (SELECT max(job_run) FROM job_runs GROUP BY job)"
    )


def get(session: Session, run: int) -> dict[str, Any]:
    return session.dicts("SELECT * FROM job_runs WHERE job_run = :run", run=run)[0]


def imported_files(session: Session) -> set[InboxFile]:
    return {InboxFile(**row) for row in session.dicts("SELECT * FROM _inbox_files")}


def note_imported(session: Session, file: InboxFile) -> None:
    if file.path:
        session.delete(inbox_files, task=file.task, path=file.path)
    session.insert(inbox_files, **file._asdict())


def erase_files(session: Session, is_erased: Callable[[InboxFile], bool]) -> list[str]:
    """Returns the paths that were erased."""
    files = imported_files(session)
    erased = {file for file in files if file.path and is_erased(file)}
    kept = [(file.unnamed() if file in erased else file)._asdict() for file in files]
    session.execute("DELETE FROM _inbox_files")
    session.append(inbox_files, pa.Table.from_pylist(kept))
    return sorted({file.path for file in erased})


def rename_task(session: Session, old: str, new: str) -> None:
    session.execute("UPDATE _inbox_files SET task = :new WHERE task = :old", old=old, new=new)


def unfinished(session: Session) -> list[str]:
    """The jobs that are running, or whose process died."""
    rows = session.rows("SELECT DISTINCT job FROM _job_runs WHERE outcome = 'running'")
    return [row.job for row in rows]
