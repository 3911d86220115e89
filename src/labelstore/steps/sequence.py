"""The steps of `run`, in their order: which are stale, and running those."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from labelstore.db.runs import Run
from labelstore.db.tasks import Task
from labelstore.engine import freshness, running
from labelstore.engine.freshness import StepState
from labelstore.engine.running import Step
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError, LabelstoreError, UnavailableError

STEPS = ("aggregate", "train", "flag")


def named(name: str) -> Step[Any, Any]:
    """Loaded only now, so that a run with nothing to do starts quickly."""
    from labelstore.steps import aggregate, flag, train

    return {step.name: step for step in (aggregate.STEP, train.STEP, flag.STEP)}[name]


def run_stale(
    workspace: Workspace,
    steps: Sequence[str],
    tasks: list[Task],
    force: bool,
    device: str,
    on_run: Callable[[Run], None],
) -> list[Run]:
    """A task that fails stops no other. The failures are raised together at the end."""
    names = in_order(steps)
    forced = (steps or names) if force else ()
    done: list[Run] = []
    failures: dict[str, Exception] = {}
    step_states = freshness.step_states(workspace, tasks, names, named)
    for each in tasks:
        try:
            for run in _runs(workspace, each, step_states[each.name], forced, device):
                done.append(run)
                on_run(run)
        except Exception as error:
            if len(tasks) == 1:
                raise
            failures[each.name] = error
    if len(tasks) > 1 and not all(run.reused for run in done):
        freshness.step_states(workspace, tasks, names, named)  # so the next run need not ask each
    if failures:
        raise _together(failures, len(tasks)) from next(iter(failures.values()))
    return done


def stale(workspace: Workspace, steps: Sequence[str]) -> dict[str, list[str]]:
    step_states = freshness.step_states(workspace, workspace.tasks(), in_order(steps), named)
    return {
        task: stale
        for task, of_task in step_states.items()
        if (stale := [name for name, step_state in of_task.items() if step_state.is_stale])
    }


def _runs(
    workspace: Workspace,
    task: Task,
    step_states: dict[str, StepState],
    forced: Sequence[str],
    device: str,
) -> Iterator[Run]:
    for name, step_state in step_states.items():
        if not forced and (reusable := step_state.reusable):
            yield replace(reusable, reused=True)
        else:
            step = named(name)
            yield running.run(workspace, task, step, force=name in forced, device=device)
        if name == "aggregate" and task.settings.labels != "consensus":
            from labelstore.steps.aggregate import strategies

            strategies.prepare(workspace, task, task.settings.labels, device)


def in_order(steps: Sequence[str]) -> list[str]:
    for unknown in set(steps) - set(STEPS):
        raise InputError(f"{unknown!r} is not a step. The steps are: {', '.join(STEPS)}.")
    return [name for name in STEPS if name in ("aggregate", *steps) or not steps]


def _together(failures: dict[str, Exception], n_tasks: int) -> LabelstoreError:
    lines = [f"{len(failures)} of {n_tasks} tasks failed, and the others ran."] + [
        f"  {task}: {error if isinstance(error, LabelstoreError) else repr(error)}"
        for task, error in failures.items()
    ]
    for kind in (InputError, UnavailableError):
        if all(isinstance(error, kind) for error in failures.values()):
            return kind("\n".join(lines))
    return LabelstoreError("\n".join(lines))
