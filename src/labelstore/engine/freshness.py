"""Which steps and exports are stale, for many tasks at once.

Checking one step takes several queries. The result holds until the task has another event, run or
setting, so a cache keeps the state of the task in which each step was found up to date.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labelstore import __version__
from labelstore.db import status
from labelstore.db.runs import Run
from labelstore.db.tasks import Task
from labelstore.engine import running
from labelstore.engine.workspace import Workspace

StepNamed = Callable[[str], running.Step[Any, Any]]

_CACHE = "up-to-date.json"
_CHECKED_AT_ONCE = 50
"""How many steps one session checks. On DuckDB, nobody can write while it is open."""


@dataclass(frozen=True)
class StepState:
    """The state of one step of one task."""

    last_run: Run | None
    last_success: Run | None
    is_stale: bool
    """By its own inputs and settings, or because a step before it is stale."""

    @property
    def reusable(self) -> Run | None:
        """The last run, if it is up to date and no other has begun since."""
        return self.last_run if self.last_run == self.last_success and not self.is_stale else None


def step_states(
    workspace: Workspace, tasks: Sequence[Task], steps: Sequence[str], named: StepNamed
) -> dict[str, dict[str, StepState]]:
    """By task and step."""
    with workspace.db.read() as session:
        clocks = status.clocks(session)
        attempts = status.last_runs(session, tasks, only_successes=False)
        successes = status.last_runs(session, tasks, only_successes=True)
    done = [(task, step) for task in tasks for step in steps if (task.id, step) in successes]
    fresh = _up_to_date(workspace, done, {t.id: _state(t, clocks.get(t.id)) for t in tasks}, named)

    found: dict[str, dict[str, StepState]] = {task.name: {} for task in tasks}
    for task in tasks:
        for step in steps:
            success, before = successes.get((task.id, step)), found[task.name].values()
            # Without content, `train` reads no labels, and stays as it is when they change.
            follows = success is not None and "aggregate" in success.inputs
            is_stale = (task.id, step) not in fresh or (follows and any(s.is_stale for s in before))
            found[task.name][step] = StepState(attempts.get((task.id, step)), success, is_stale)
    return found


def refresh_export(
    workspace: Workspace, task: Task, folder: Path, options: object, export: Callable[[], object]
) -> bool:
    """Call `export`, unless task and folder are unchanged since last time. Says whether it did."""
    with workspace.db.read() as session:
        state = _state(task, status.clocks(session).get(task.id))

    def stamp() -> str:
        files = ((str(file), file.stat()) for file in folder.rglob("*"))
        return _digest(state, options, sorted((n, s.st_size, s.st_mtime_ns) for n, s in files))

    if _read_cache(workspace).get(str(folder)) == stamp():
        return False
    export()
    _write_cache(workspace, _read_cache(workspace) | {str(folder): stamp()})
    return True


def remove_cache(workspace: Workspace) -> None:
    (workspace.hidden / _CACHE).unlink(missing_ok=True)


def _up_to_date(
    workspace: Workspace, steps: list[tuple[Task, str]], states: dict[int, str], named: StepNamed
) -> set[tuple[int, str]]:
    known = _read_cache(workspace)

    def is_known(task: Task, step: str) -> bool:
        return known.get(f"{task.id} {step}") == states[task.id]

    unknown = [pair for pair in steps if not is_known(*pair)]
    for start in range(0, len(unknown), _CHECKED_AT_ONCE):
        with workspace.db.read() as session:
            for task, step in unknown[start : start + _CHECKED_AT_ONCE]:
                if not named(step).is_stale(session, task):
                    known[f"{task.id} {step}"] = states[task.id]
    if unknown:
        _write_cache(workspace, known)
    return {(task.id, step) for task, step in steps if is_known(task, step)}


def _read_cache(workspace: Workspace) -> dict[str, str]:
    """A cache that is missing or damaged only costs time."""
    with suppress(OSError, ValueError):
        return dict(json.loads((workspace.hidden / _CACHE).read_bytes()))
    return {}


def _write_cache(workspace: Workspace, known: dict[str, str]) -> None:
    with suppress(OSError):
        (workspace.hidden / _CACHE).write_text(json.dumps(known))


def _state(task: Task, clock: object) -> str:
    return _digest(__version__, task.kind.name, task.settings.model_dump_json(), clock)


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
