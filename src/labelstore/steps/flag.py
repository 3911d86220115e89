"""The flag step: from votes and predictions to suspicion, assisted labels and the review queue."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from labelstore.arrays import table, to_arrow, to_numpy
from labelstore.db import flags, models
from labelstore.db.models import StoredPredictions
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine.running import Facts, Step, StepContext
from labelstore.engine.task_votes import TaskVotes
from labelstore.protocols.learning import Assessed
from labelstore.records import NONE, Mask
from labelstore.steps.train import label_inputs, predictions
from labelstore.steps.train.task_data import TaskRows, task_data, value_ids


@dataclass(frozen=True)
class _Assessment:
    crowd: TaskVotes
    assessed: Assessed
    labelled: Mask
    has_models: bool


def _inputs(session: Session, task: Task) -> Facts:
    training = models.current(session, task)
    return label_inputs(session, task) | {"model": training and training.version}


def _settings(task: Task) -> Facts:
    return task.settings.model_dump(include={"flag_method", "min_suspicion", "many_votes"})


def _read(session: Session, context: StepContext) -> tuple[TaskRows, dict[str, StoredPredictions]]:
    found = {}
    if training := models.current(session, context.task):
        names = models.names(session, training)
        needed = context.task.kind.learner.needs_probabilities(names, context.task.settings)
        found = {n: models.predictions(session, training, n, n in needed) for n in names}
    return TaskRows.read(session, context.task), found


def _compute(
    context: StepContext, read: tuple[TaskRows, dict[str, StoredPredictions]]
) -> _Assessment:
    stored, found = read
    classes = [to_numpy(each.probabilities["value_id"].unique()) for each in found.values()]
    crowd = TaskVotes.of(
        context.task, stored.votes, np.concatenate([stored.views.value_ids(), *classes])
    )
    data = task_data(context, crowd, stored)
    predicted = {
        name: predictions.from_rows(crowd, stored.votes.values, rows)
        for name, rows in found.items()
    }
    del read, stored, found  # frees their memory before the assessment
    assessed = context.task.kind.learner.assess(data, predicted, context.task.settings)
    return _Assessment(crowd, assessed, data.consensus != NONE, bool(predicted))


def _write(session: Session, context: StepContext, result: _Assessment) -> Facts:
    task, crowd, assessed = context.task, result.crowd, result.assessed
    suggestion = value_ids(session, crowd, assessed.assisted)
    assessments = table(
        item_id=crowd.item_ids,
        suspicion=assessed.suspicion,
        assisted_value_id=suggestion,
        assisted_confidence=assessed.assisted_confidence,
        vote_value=assessed.vote_value,
        unchecked_reason=assessed.unchecked.decoded(),
    )
    flags.replace_assessments(session, task, assessments.take(to_arrow(crowd.item_ids.argsort())))
    found = table(
        item_id=crowd.item_ids,
        reason=assessed.reason.decoded(),
        score=assessed.suspicion,
        suggestion_id=suggestion,
    )
    flags.update(
        session, task, context.run.id, found.filter(to_arrow(assessed.reason.codes != NONE))
    )
    return _summary(flags.counts(session, task), flags.events_of(session, context.run.id), result)


def _summary(counts: list[tuple[str, str, int]], events: dict[str, int], of: _Assessment) -> Facts:
    states: Counter[str] = Counter()
    for state, _, count in counts:
        states[state] += count
    reasons = {reason: count for state, reason, count in counts if state == "open"}
    opened = events.get("opened", 0) + events.get("reopened", 0)
    listed = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    lines = [f"Open flags: {states['open']:,}" + (f" ({listed})." if listed else ".")]
    if (opened, len(states)) != (states["open"], bool(opened)):
        lines[0] += f" This run opened {opened:,} and cleared {events.get('cleared', 0):,}."

    unchecked = of.assessed.unchecked.take(of.labelled)
    why = dict(zip(unchecked.texts.to_pylist(), unchecked.counts().tolist(), strict=True))
    if not of.has_models:
        lines.append("They come from the votes alone: no model has checked any label.")
    else:
        lines += [
            f"Labels that could not be checked by a model, as {reason}: {count:,}."
            for reason, count in why.items()
            if count
        ]
    return {
        "message": "\n".join([*lines, *of.assessed.notes]),
        "n_flags": states.total(),
        **{state: states[state] for state in ("open", "decided", "cleared")},
        "reasons": reasons,
        "newly_opened": opened,
        "newly_cleared": events.get("cleared", 0),
        "unchecked": sum(why.values()),
    }


STEP = Step("flag", _inputs, _settings, _read, _compute, _write)
