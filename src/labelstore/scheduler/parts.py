"""A job's parts, each of which may fail on its own: an import, a task's steps, an export."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from labelstore.db import jobs
from labelstore.engine import freshness
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError, LabelstoreError, StoreError
from labelstore.store import Store

if TYPE_CHECKING:
    from labelstore.db.runs import Run

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Failure:
    reason: str
    may_pass: bool
    """Whether trying again may help."""

    @classmethod
    def of(cls, error: Exception) -> Failure:
        """Any error is worth a retry, unless we know that the user must correct something."""
        is_clear = isinstance(error, LabelstoreError | OSError)
        reason = str(error) if is_clear else f"{type(error).__name__}: {error}"
        storable = reason.encode(errors="replace").decode().replace("\0", "?")
        return cls(storable, not isinstance(error, InputError | StoreError))


@dataclass(frozen=True)
class JobPart:
    action: Literal["import", "run", "export"]
    title: str
    arguments: dict[str, Any]

    def do(self, folder: Path, tell: Tell) -> Failure | None:
        try:
            _ACTIONS[self.action](Store(folder), tell, **self.arguments)
        except Exception as error:
            return Failure.of(error)
        return None


def _import(store: Store, tell: Tell, file: list[Any], options: dict[str, Any]) -> None:
    found = jobs.InboxFile(*file)
    if not found.task and len(store.tasks()) > 1:
        raise InputError("The store has several tasks. Move the file to a subfolder named for one.")
    path, options = store.folder / found.path, options | {"task": found.task or None}
    if (path.stat().st_size, path.stat().st_mtime_ns) != (found.size, found.modified_ns):
        tell(f"{found.path} is being written again, and waits for the next run.")
        return
    (added,) = store.import_(path, **options)
    shown = Path(found.path).with_name(added.file).as_posix()
    if added.file != path.name:  # the file's name held that of a forgotten annotator
        found = found.unnamed()
    # If the process dies just here, the next run finds the file identical and adds nothing.
    with Workspace(store.folder).db.write() as session:
        jobs.note_imported(session, found)
    aside = f"; {len(added.set_aside):,} rows set aside" if added.set_aside else ""
    batch = f", as batch {added.batch}" if added.batch else ""
    tell(f"{added.task}, import: {added.n_added:,} annotations from {shown}{batch}{aside}.")


def _run(store: Store, tell: Tell, task: str, steps: list[str], device: str) -> None:
    def on_run(run: Run) -> None:
        if not run.reused:
            tell(f"{run.task}, {run.step}: {run.summary.get('message', 'done.')}")

    store.run(*steps, task=task, device=device, on_run=on_run)


def _export(store: Store, tell: Tell, to: str, options: dict[str, Any]) -> None:
    workspace, folder = Workspace(store.folder), store.folder / Path(to).expanduser()
    task, export = workspace.task(options.get("task")), partial(store.export, folder, **options)
    if freshness.refresh_export(workspace, task, folder, options, export):
        tell(f"export: refreshed {to}.")


_ACTIONS: dict[str, Callable[..., None]] = {"import": _import, "run": _run, "export": _export}
