"""Computes the further consensus labels that some training strategies need."""

from functools import partial

from labelstore.arrays import table, to_arrow
from labelstore.db import votes
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.db.votes import VoteRows
from labelstore.engine import running
from labelstore.engine.running import Facts, Step, StepContext
from labelstore.engine.task_votes import TaskVotes, method_options
from labelstore.engine.workspace import Workspace
from labelstore.records import NONE, Consensus
from labelstore.steps import aggregate


def prepare(workspace: Workspace, task: Task, labels: str, device: str = "auto") -> None:
    """Bring up to date what the view `train` reads under the strategy `labels`."""
    for name, method in task.kind.strategy_methods(labels).items():
        step = Step(
            name,
            aggregate.STEP.inputs,
            partial(aggregate.settings_for, method),
            lambda session, context: votes.read(session, context.task),
            partial(_compute, method),
            _write,
        )
        running.run(workspace, task, step, device=device)


def _compute(method: str, context: StepContext, stored: VoteRows) -> tuple[TaskVotes, Consensus]:
    """Over people's and machines' votes together, as in Tarride et al. (2023)."""
    task_votes = TaskVotes.of(context.task, stored)
    options = method_options(context.workspace, context.task, context.device)
    return task_votes, context.task.kind.aggregate(
        method, task_votes.everyone, task_votes.gold, options
    )


def _write(session: Session, context: StepContext, result: tuple[TaskVotes, Consensus]) -> Facts:
    task_votes, consensus = result
    value_ids = task_votes.label_ids(session, consensus.label, consensus.new_texts)
    rows = table(item_id=task_votes.item_ids, value_id=value_ids)
    rows = rows.filter(to_arrow(consensus.label != NONE))
    votes.replace_method_labels(session, context.task, context.run.step, rows)
    return {"message": f"{len(rows):,} training labels by {context.run.step}."}
