"""The train step: from views labels and content to out-of-fold predictions and metrics."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from labelstore.arrays import table, to_ids, to_strings
from labelstore.db import content as stored_content
from labelstore.db import events, models, runs, splits
from labelstore.db.events import Event
from labelstore.db.models import StoredPredictions, Training, WeightFile
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine import content, model_files
from labelstore.engine.running import Facts, Step, StepContext
from labelstore.engine.task_votes import TaskVotes
from labelstore.protocols.learning import CannotTrain, NoModels, Trained
from labelstore.records import NONE, Codes
from labelstore.settings.models import TrainSettings
from labelstore.steps import aggregate
from labelstore.steps.train import predictions, promotion
from labelstore.steps.train.task_data import TaskRows, task_data


@dataclass(frozen=True)
class _TrainingRows:
    stored: TaskRows
    scheme_id: int
    in_use: tuple[Training, StoredPredictions] | None


@dataclass(frozen=True)
class _NewTraining:
    crowd: TaskVotes
    trained: Trained
    training: Training
    probabilities: dict[str, pa.Table]
    files: list[WeightFile]


def label_inputs(session: Session, task: Task) -> Facts:
    """Facts that change whenever a label or a vote may have changed."""
    last = runs.last_success(session, task, "aggregate")
    revision = events.latest(session, task, *aggregate.VOTE_EVENTS, Event.DECISION)
    return {"revision": revision, "aggregate": last and last.id}


def training_settings(task: Task) -> Facts:
    names = {*TrainSettings.model_fields, "labels", "min_agreement", "min_votes"}
    return task.settings.model_dump(include=names)


def _inputs(session: Session, task: Task) -> Facts:
    attached = content.fingerprint(session, task)
    slots = stored_content.counts(session, task)
    if attached["form"] or any(slot.startswith(stored_content.PREDICTIONS) for slot in slots):
        return attached | label_inputs(session, task)
    return attached


def _settings(task: Task) -> Facts:
    return training_settings(task) | {"promote": task.settings.promote}


def _read(session: Session, context: StepContext) -> _TrainingRows | None:
    if "aggregate" not in context.run.inputs:
        return None
    in_use = None
    current = models.current(session, context.task)
    if current and not _may_have_misread_texts(session, current):
        labels = models.predictions(session, current, current.main, with_probabilities=False)
        in_use = current, labels
    scheme = splits.current(session, context.task)
    assert scheme is not None  # aggregation has run
    return _TrainingRows(TaskRows.read(session, context.task), scheme.id, in_use)


def _may_have_misread_texts(session: Session, training: Training) -> bool:
    """Release 0.1.0 could encode with an empty tokenizer, and nothing records whether it did."""
    inputs = runs.get(session, training.version).inputs
    return (inputs["release"], inputs["form"]) == ("0.1.0", "texts")


def _compute(context: StepContext, read: _TrainingRows | None) -> _NewTraining | CannotTrain | None:
    task, learner = context.task, context.task.kind.learner
    if read is None:  # no content is attached, and advice to attach some must not mislead
        return learner.reason(task.kind) if isinstance(learner, NoModels) else None
    stored = read.stored
    crowd = TaskVotes.of(task, stored.votes, stored.views.value_ids())
    data = task_data(context, crowd, stored)
    setup = model_files.setup_of(context)
    try:
        trained = learner.train(data, task.settings, setup, context.workspace.executor)
    except CannotTrain as reason:
        return reason

    promoted, verdict = True, None
    if read.in_use and read.in_use[0].scheme_id == read.scheme_id:
        before = predictions.from_rows(crowd, stored.votes.values, read.in_use[1])
        errors = (learner.val_errors(data, each) for each in (before, trained.models[trained.main]))
        promoted, verdict = promotion.should_promote(read.in_use[0], task.settings, *errors)
    training = Training(
        context.run.id, read.scheme_id, task.settings.model, trained.main, promoted, verdict
    )
    classes = crowd.votes.labels.texts[: crowd.votes.n_classes].to_pylist()
    files = model_files.save_weights(context, trained.weights, classes)
    probabilities = {
        name: predictions.probability_rows(crowd, predicted) if promoted else table()
        for name, predicted in trained.models.items()
    }
    return _NewTraining(crowd, trained, training, probabilities, files)


def _write(
    session: Session, context: StepContext, result: _NewTraining | CannotTrain | None
) -> Facts:
    task = context.task
    if (current := models.current(session, task)) and _may_have_misread_texts(session, current):
        models.retire(session, task, "Release 0.1.0 may have encoded its texts wrongly.")
    if result is None:
        models.retire(session, task, "Its content was detached.")
        message = "No content is attached, so no model was trained. `labelstore attach` adds some."
        return {"message": message, "trained": False}
    if isinstance(result, CannotTrain):
        return {"message": f"No model was trained: {result}.", "trained": False}

    crowd, trained, training = result.crowd, result.trained, result.training
    models.add_training(session, task, training, _metric_rows(crowd, trained))
    for file in result.files:
        models.put_weight_file(session, task.id, training.version, file)
    for name, predicted in trained.models.items():
        rows = predictions.to_rows(session, crowd, predicted, result.probabilities[name])
        models.add_predictions(session, task, training.version, name, rows)
    none: Codes = np.empty(0, np.int32)
    item, other, distance = trained.duplicates or (none, none, np.empty(0))
    duplicates = crowd.under_ids(table(item=item, other_item=other, distance=distance))
    models.replace_duplicates(session, task, duplicates)
    models.prune(session, task, task.settings.keep_models)
    return _summary(trained, training, len(duplicates))


def _metric_rows(crowd: TaskVotes, trained: Trained) -> pa.Table:
    metrics = trained.metrics
    texts = {
        name: to_strings([getattr(each, name) for each in metrics])
        for name in ("model", "split", "reference", "metric")
    }
    label = np.array([each.label for each in metrics], np.int32)
    value = np.array([each.value for each in metrics], float)
    return table(**texts, value_id=to_ids(label, crowd.value_ids), value=value)


def _summary(trained: Trained, training: Training, n_duplicates: int) -> Facts:
    scores = {
        each.reference: float(each.value)
        for each in trained.metrics
        if (each.model, each.split, each.label, each.metric)
        == (trained.main, "test", NONE, trained.headline)
    }
    n_items = len(trained.models[trained.main].item)
    quoted = ", ".join(f"{value:.3f} against {name}" for name, value in scores.items())
    on_test = f"{trained.headline} on test {quoted}" if scores else "no item of test to score on"
    lines = [f"{n_items:,} items predicted by {trained.main}; {on_test}.", *trained.notes]
    if training.verdict:
        lines.append(training.verdict)
    if n_duplicates:
        lines.append(
            f"Items of val or test with a near-duplicate in another split: {n_duplicates:,}. They "
            "flatter the model. The view near_duplicates lists them; attach a group for each pair."
        )
    return {
        "message": "\n".join(lines),
        "trained": True,
        "n_predicted": n_items,
        "metric": trained.headline,
        "test": scores,
        "promoted": training.promoted,
        "near_duplicates": n_duplicates,
    }


STEP = Step("train", _inputs, _settings, _read, _compute, _write, model_files.remove_unused)
