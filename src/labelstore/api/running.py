"""Running the steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from labelstore.api.base import Verbs
from labelstore.errors import InputError, LabelstoreError, UnavailableError
from labelstore.steps import freshness, running, strategies

if TYPE_CHECKING:
    from labelstore.db.runs import Run
    from labelstore.db.tasks import Task
    from labelstore.steps.freshness import Standing
    from labelstore.steps.workspace import Workspace


class RunningVerbs(Verbs):
    def run(
        self,
        *steps: str,
        task: str | None = None,
        method: str | None = None,
        model: str | None = None,
        device: str = "auto",
        cluster: str | None = None,
        force: bool = False,
        on_run: Callable[[Run], None] = lambda run: None,
    ) -> list[Run]:
        """Run what is stale among the steps named, or among aggregate, train and flag.

        Without `task`, it runs every task, and raises for those that failed only at the end. Stale
        labels are always aggregated first. `method` and `model` are saved in the task's settings.
        `cluster` is a Dask scheduler's address, or "local". `on_run` gets each run as it ends.
        """
        names = _in_order(steps)
        forced = (steps or names) if force else ()
        workspace = self._workspace.on_cluster(cluster)
        done: list[Run] = []
        failures: dict[str, Exception] = {}
        with workspace.db.in_one_go():
            if method or model:
                tasks = [workspace.configure(workspace.task(task), method=method, model=model)]
            elif not (tasks := workspace.tasks([task] if task else None)):
                raise InputError("The store has no task yet. `labelstore import FILE` makes one.")
            standings = freshness.standings(workspace, tasks, names)
            for each in tasks:
                try:
                    for run in _runs(workspace, each, standings[each.name], forced, device):
                        done.append(run)
                        on_run(run)
                except Exception as error:
                    if len(tasks) == 1:
                        raise
                    failures[each.name] = error
            if len(tasks) > 1 and not all(run.reused for run in done):
                freshness.standings(workspace, tasks, names)  # so the next run need not ask each
        if failures:
            raise _together(failures, len(tasks)) from next(iter(failures.values()))
        return done

    def stale(self, *steps: str) -> dict[str, list[str]]:
        """What `run` would run: for each task that has any, its stale steps."""
        standings = freshness.standings(self._workspace, self._workspace.tasks(), _in_order(steps))
        return {
            task: stale
            for task, of_task in standings.items()
            if (stale := [name for name, standing in of_task.items() if standing.is_stale])
        }


def _runs(
    workspace: Workspace,
    task: Task,
    standings: dict[str, Standing],
    forced: Sequence[str],
    device: str,
) -> Iterator[Run]:
    for name, standing in standings.items():
        if not forced and (reusable := standing.reusable):
            yield replace(reusable, reused=True)
        else:
            step = running.named(name)
            yield running.run(workspace, task, step, force=name in forced, device=device)
        if name == "aggregate":
            strategies.prepare(workspace, task, task.settings.labels, device)


def _in_order(steps: Sequence[str]) -> list[str]:
    for unknown in set(steps) - set(running.STEPS):
        running.named(unknown)
    return [name for name in running.STEPS if name in ("aggregate", *steps) or not steps]


def _together(failures: dict[str, Exception], n_tasks: int) -> LabelstoreError:
    lines = [f"{len(failures)} of {n_tasks} tasks failed, and the others ran."] + [
        f"  {task}: {error if isinstance(error, LabelstoreError) else repr(error)}"
        for task, error in failures.items()
    ]
    for kind in (InputError, UnavailableError):
        if all(isinstance(error, kind) for error in failures.values()):
            return kind("\n".join(lines))
    return LabelstoreError("\n".join(lines))
