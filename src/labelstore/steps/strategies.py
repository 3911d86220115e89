"""The further consensus texts that the training strategies of Tarride et al. (2023) need."""

from functools import partial

from labelstore import aggregators
from labelstore.arrays import table, to_arrow
from labelstore.db import votes
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.db.votes import StoredVotes
from labelstore.records import NONE, Consensus
from labelstore.steps import aggregate, running
from labelstore.steps.crowd import Crowd, method_options
from labelstore.steps.running import Facts, Job, Step
from labelstore.steps.workspace import Workspace

_METHODS = {"rasa": "rasa", "rover": "rover-char"}


def prepare(workspace: Workspace, task: Task, labels: str, device: str = "auto") -> None:
    """Bring up to date what the view `train` reads under the strategy `labels`."""
    for name in _METHODS:
        if labels in (name, "everything"):
            step = Step(
                name,
                aggregate.STEP.inputs,
                _settings,
                lambda session, job: votes.read(session, job.task),
                partial(_compute, _METHODS[name]),
                _write,
            )
            running.run(workspace, task, step, device=device)


def _settings(task: Task) -> Facts:
    return aggregate.vote_settings(task) | {"text_encoder": task.settings.text_encoder}


def _compute(method: str, job: Job, stored: StoredVotes) -> tuple[Crowd, Consensus]:
    """As in the paper, over people's and machines' transcriptions together."""
    crowd = Crowd.of(job.task, stored)
    options = method_options(job.workspace, job.task, job.device)
    return crowd, aggregators.aggregate(job.task.kind, method, crowd.everyone, crowd.gold, options)


def _write(session: Session, job: Job, result: tuple[Crowd, Consensus]) -> Facts:
    crowd, consensus = result
    value_ids = crowd.label_ids(session, consensus.label, consensus.new_texts)
    rows = table(item_id=crowd.item_ids, value_id=value_ids)
    rows = rows.filter(to_arrow(consensus.label != NONE))
    votes.replace_method_labels(session, job.task, job.run.step, rows)
    return {"message": f"{len(rows):,} training labels by {job.run.step}."}
