"""Which steps are stale, for many tasks at once.

Asking a step takes several queries. Its answer holds until the task has another event, run or
setting, so a cache remembers the state of the task in which each step was found up to date.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from labelstore import __version__
from labelstore.db import status
from labelstore.db.runs import Run
from labelstore.db.tasks import Task
from labelstore.steps import running
from labelstore.steps.workspace import Workspace

_ASKED_AT_ONCE = 50
"""On DuckDB, nobody can write while a session is open."""


@dataclass(frozen=True)
class Standing:
    """Of one step of one task."""

    last_run: Run | None
    last_success: Run | None
    is_stale: bool
    """By its own inputs and settings, or because a step before it is stale."""

    @property
    def reusable(self) -> Run | None:
        """The last run, if it is up to date and no other has begun since."""
        return self.last_run if self.last_run == self.last_success and not self.is_stale else None


def standings(
    workspace: Workspace, tasks: Sequence[Task], steps: Sequence[str]
) -> dict[str, dict[str, Standing]]:
    """By task and step."""
    with workspace.db.read() as session:
        clocks = status.clocks(session)
        attempts = status.last_runs(session, tasks, only_successes=False)
        successes = status.last_runs(session, tasks, only_successes=True)
    states = {task.id: _state(task, clocks.get(task.id)) for task in tasks}
    cache, remembered = workspace.hidden / "up-to-date.json", {}
    with suppress(OSError, ValueError):
        remembered = json.loads(cache.read_bytes())

    stale = {(task.id, step) for task in tasks for step in steps} - successes.keys()
    unknown = [
        (task, step)
        for task in tasks
        for step in steps
        if (task.id, step) not in stale and remembered.get(f"{task.id} {step}") != states[task.id]
    ]
    for start in range(0, len(unknown), _ASKED_AT_ONCE):
        with workspace.db.read() as session:
            for task, step in unknown[start : start + _ASKED_AT_ONCE]:
                if running.named(step).is_stale(session, task):
                    stale.add((task.id, step))
                else:
                    remembered[f"{task.id} {step}"] = states[task.id]
    if unknown:
        with suppress(OSError):
            cache.write_text(json.dumps(remembered))

    return {
        task.name: {
            step: Standing(
                attempts.get((task.id, step)),
                successes.get((task.id, step)),
                any((task.id, earlier) in stale for earlier in steps[: place + 1]),
            )
            for place, step in enumerate(steps)
        }
        for task in tasks
    }


def _state(task: Task, clock: object) -> str:
    facts = (__version__, task.kind.name, task.settings.model_dump_json(), clock)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
