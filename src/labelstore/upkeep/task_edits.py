"""Renaming and deleting a task."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

from labelstore.db import annotations, jobs, rewriting, task_edits, tasks
from labelstore.db.jobs import InboxFile
from labelstore.db.schema.jobs import job_runs
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine import waiting
from labelstore.engine.mentions import Name
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError
from labelstore.upkeep import erasing
from labelstore.upkeep.erasing import Erased


@dataclass(frozen=True)
class TaskSize:
    name: str
    kind: str
    n_items: int
    n_annotators: int
    n_annotations: int
    n_gold: int
    n_decisions: int
    n_attachments: int
    n_trainings: int

    def __str__(self) -> str:
        counts = {name[2:]: n for name, n in vars(self).items() if name.startswith("n_") and n}
        listed = ", ".join(f"{what}: {n:,}" for what, n in counts.items())
        return f"the {self.kind} task {self.name!r} ({listed or 'empty'})"


def sizes(workspace: Workspace) -> list[TaskSize]:
    with workspace.db.read() as session:
        return [TaskSize(**row) for row in task_edits.sizes(session)]


def rename(workspace: Workspace, old: str, new: str) -> None:
    def require_unused(every: list[Task]) -> None:
        if new in [other.name for other in every]:
            raise InputError(f"The store has a task {new!r} already. Choose another name.")

    def change(session: Session) -> None:
        require_unused(tasks.listed(session, workspace.settings))
        task_edits.rename(session, task, new)

    tasks.check_name(new)
    task = workspace.task(old)
    require_unused(workspace.tasks())  # also before the settings of `new` are replaced
    waiting.when_idle(workspace, task, change, partial(workspace.renaming_settings, old, new))
    workspace.db.publish()


def delete(workspace: Workspace, name: str, confirmed: bool) -> Erased:
    def change(session: Session) -> None:
        _erase_from_jobs(session, task)
        task_edits.delete(session, task)
        erasing.mark(workspace, name)

    with erasing.alone(workspace):
        size = next((size for size in sizes(workspace) if size.name == name), None)
        if size is None and confirmed and name in erasing.marked_tasks(workspace):
            return Erased(f"Finished deleting the task {name!r}", erasing.clear_files(workspace))
        task = workspace.task(name)
        if lines := list(_job_lines(workspace, name)):
            raise InputError(
                f"A job names the task {name!r}, so nothing was deleted. In "
                f"{workspace.settings_path}, first take it out of: {'; '.join(lines)}."
            )
        if not confirmed:
            raise InputError(
                f"This would delete {size} for good, with its history and settings. Nothing was "
                "changed. To go ahead, pass --yes."
            )
        waiting.when_idle(workspace, task, change)
        return Erased(f"Deleted {size}", erasing.clear_files(workspace))


def _job_lines(workspace: Workspace, name: str) -> Iterator[str]:
    for title, job in workspace.settings.jobs.items():
        named: dict[str, Collection[object]] = {
            "tasks": job.tasks,
            "import_options": [job.import_options.get("task")],
            "exports": [(export.model_extra or {}).get("task") for export in job.exports],
        }
        yield from (f"the line `{line}` of [jobs.{title}]" for line in named if name in named[line])


def _erase_from_jobs(session: Session, task: Task) -> None:
    """The scheduler's records belong to no task, and name them in their text."""
    current = task_edits.by_any_name(session)
    own = {name for name in current if current[name] == task.name}
    imported = annotations.files(session, task)

    def is_own(file: InboxFile) -> bool:
        return file.task in own if file.task else PurePath(file.path).name in imported

    jobs.erase_files(session, is_own)
    for column in (job_runs.c.message, job_runs.c.error):
        rewriting.rewrite(session, column, partial(_without, own, current.keys() - own))


def _without(own: Collection[str], others: Collection[str], report: str) -> str:
    """A job's report has entries of one or more lines, and a task's begin with its name."""

    def begins(line: str, names: Collection[str]) -> bool:
        return line.startswith(tuple(name + mark for name in names for mark in (", ", ": ")))

    def mentions(line: str, name: Name) -> bool:
        if name.is_short:
            return any(f"{mark}{name.old}{mark}" in line for mark in "/\\'")
        return name.is_in(line)

    kept, is_dropping = [], False
    names = [Name(name, others=others) for name in own]
    for line in report.split("\n"):
        if begins(line, others) or line.startswith(("import ", "export")):
            is_dropping = False
        is_dropping |= begins(line, own)
        is_anothers = begins(line, others)
        if not is_dropping and (is_anothers or not any(mentions(line, name) for name in names)):
            kept.append(line)
    return "\n".join(kept)
