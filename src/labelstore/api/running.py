"""Running the steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from labelstore.api.base import Verbs
from labelstore.errors import InputError
from labelstore.steps import running, strategies

if TYPE_CHECKING:
    from labelstore.db.runs import Run


class RunningVerbs(Verbs):
    def run(
        self,
        *steps: str,
        task: str | None = None,
        method: str | None = None,
        model: str | None = None,
        device: str = "auto",
        force: bool = False,
        on_run: Callable[[Run], None] = lambda run: None,
    ) -> list[Run]:
        """Run what is stale among the steps named, or among aggregate, train and flag.

        Without `task`, it runs every task. Stale labels are always aggregated first. `method` and
        `model` are saved in the task's settings. `on_run` is told of each run as it ends.
        """
        workspace = self._workspace
        if unknown := set(steps) - set(running.STEPS):
            running.named(unknown.pop())
        wanted = [name for name in running.STEPS if name in steps or not steps]
        if method or model:
            tasks = [workspace.configure(workspace.task(task), method=method, model=model)]
        elif not (tasks := workspace.tasks([task] if task else None)):
            raise InputError("The store has no task yet. `labelstore import FILE` makes one.")

        done = []
        for each in tasks:
            for name in dict.fromkeys(["aggregate", *wanted]):
                step, forced = running.named(name), force and name in wanted
                done.append(running.run(workspace, each, step, force=forced, device=device))
                on_run(done[-1])
                if name == "aggregate":
                    strategies.prepare(workspace, each, each.settings.labels, device)
        workspace.db.publish()
        return done
