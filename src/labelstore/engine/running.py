"""How every step runs: only when stale, once at a time, and whole or not at all."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from labelstore import __version__
from labelstore.db import runs, same_answers
from labelstore.db.runs import Run
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine.workspace import Workspace
from labelstore.errors import LabelstoreError, UnavailableError

Read = TypeVar("Read")
Computed = TypeVar("Computed")
Facts = dict[str, Any]


@dataclass(frozen=True)
class StepContext:
    """One run of one step."""

    workspace: Workspace
    task: Task
    run: Run
    previous: Run | None
    """The step's last success."""
    device: str = "auto"


@dataclass(frozen=True)
class Step(Generic[Read, Computed]):
    name: str
    inputs: Callable[[Session, Task], Facts]
    """The revisions and runs that it builds on. With `settings`, they identify its result."""
    settings: Callable[[Task], Facts]
    read: Callable[[Session, StepContext], Read]
    compute: Callable[[StepContext, Read], Computed]
    """Runs with no session open. It may open short ones of its own."""
    write: Callable[[Session, StepContext, Computed], Facts]
    """Returns the run's summary. Its `message` is a sentence or two for people."""
    tidy: Callable[[StepContext], None] = lambda context: None
    """Runs after the commit, to remove files that are no longer needed."""

    def recipe(self, session: Session, task: Task) -> tuple[Facts, Facts]:
        inputs = self.inputs(session, task) | {"release": __version__}
        return runs.as_stored(inputs), runs.as_stored(self.settings(task))

    def is_stale(self, session: Session, task: Task) -> bool:
        last = runs.last_success(session, task, self.name)
        return last is None or not _was_made_by(last, self.recipe(session, task))


def _was_made_by(done: Run, recipe: tuple[Facts, Facts]) -> bool:
    return (done.inputs, done.settings) == recipe


def lock_name(task: Task, step: str) -> str:
    """The lock is held while the step runs. If it is free, a `running` run was interrupted."""
    return f"{step}-{task.id}"


def run(
    workspace: Workspace,
    task: Task,
    step: Step[Any, Any],
    *,
    force: bool = False,
    device: str = "auto",
) -> Run:
    """Run a step under the saved settings, or return its last run if that is up to date."""
    database = workspace.db
    with database.lock(lock_name(task, step.name)):
        with database.write() as session:
            task = workspace.refreshed(session, task)
            runs.mark_interrupted(session, task, step.name)
            previous = runs.last_success(session, task, step.name)
            recipe = step.recipe(session, task)
            if previous and not force and _was_made_by(previous, recipe):
                return replace(previous, reused=True)
            started = runs.begin(session, task, step.name, *recipe)
            context = StepContext(workspace, task, started, previous, device)
            # In a list, so that the step holds the only reference and can let go of large inputs.
            inputs = [step.read(session, context)]
        try:
            results = step.compute(context, inputs.pop())
            with database.write(publish=True) as session:
                summary = step.write(session, context, results)
                same_answers.rebuild(session, task)
                finished = runs.finish(session, started, "succeeded", summary)
        except BaseException as error:
            record_failure(workspace, started, error)
            if isinstance(error, OSError):
                raise UnavailableError(
                    f"The step {step.name} failed: {error}. Its last results stand. "
                    "Check the disk's free space and permissions, then run it again."
                ) from error
            raise
        step.tidy(context)
        return finished


def record_failure(workspace: Workspace, started: Run, error: BaseException) -> None:
    """If this write fails too, the run will show as interrupted."""
    outcome = "failed" if isinstance(error, Exception) else "interrupted"
    reason = str(error) if isinstance(error, LabelstoreError) else repr(error)
    with suppress(LabelstoreError), workspace.db.write(publish=True) as session:
        runs.finish(session, started, outcome, {}, reason)
