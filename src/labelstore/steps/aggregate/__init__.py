"""The aggregate step: from votes to consensus, the NDA, agreement and splits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from labelstore.arrays import table, to_ids
from labelstore.db import events, history, runs, splits, votes
from labelstore.db.events import Event
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.db.votes import VoteRows
from labelstore.engine.running import Facts, Step, StepContext
from labelstore.engine.task_votes import TaskVotes, method_options
from labelstore.progress import bar
from labelstore.records import NONE, Measures, MethodOptions
from labelstore.steps.aggregate import copies, splitting
from labelstore.steps.aggregate.splitting import Assignment, StoredSplits

if TYPE_CHECKING:
    from labelstore.aggregators.outcome import Outcome

# The events that can change the consensus.
VOTE_EVENTS = [
    event
    for event in Event
    if event not in (Event.DECISION, Event.CONTENT, Event.PREDICTIONS, Event.CONSENSUS)
]


@dataclass(frozen=True)
class Aggregated:
    task_votes: TaskVotes
    outcome: Outcome
    measures: Measures
    assignment: Assignment


def outcome_of(task_votes: TaskVotes, options: MethodOptions) -> Outcome:
    from labelstore.aggregators.outcome import Outcome

    task, people, everyone = task_votes.task, task_votes.votes, task_votes.everyone
    return Outcome.of(task.kind, task.settings.method, people, everyone, task_votes.gold, options)


def method_used(session: Session, task: Task) -> str:
    """The method of the last run, which may be a simpler one that `auto` fell back to."""
    last = runs.last_success(session, task, "aggregate")
    return str((last.summary if last else {}).get("method", task.settings.method))


def vote_settings(task: Task) -> Facts:
    """The settings that decide which votes count, and how they are compared."""
    names = {"count_machine_votes", "count_uncertain_votes", "fold_case", "fold_punctuation"}
    return {"kind": task.kind.name, **task.settings.model_dump(include=names)}


def settings_for(method: str, task: Task) -> Facts:
    """The settings that a consensus by this method depends on."""
    own = set(task.kind.method_settings(method))
    return vote_settings(task) | task.settings.model_dump(include=own)


def _settings(task: Task) -> Facts:
    settings = settings_for(task.settings.method, task) | {"method": task.settings.method}
    return settings | {"split": splitting.rule_name(task.settings)}


def _inputs(session: Session, task: Task) -> Facts:
    return {"revision": events.latest(session, task, *VOTE_EVENTS)}


def _read(session: Session, context: StepContext) -> tuple[VoteRows, StoredSplits]:
    return votes.read(session, context.task), splitting.read(session, context.task)


def _compute(context: StepContext, stored: tuple[VoteRows, StoredSplits]) -> Aggregated:
    task, stored_splits = context.task, stored[1]
    options = method_options(context.workspace, task, context.device)
    with bar(f"Aggregating {len(stored[0].votes):,} votes", 4) as advance:
        task_votes = TaskVotes.of(task, stored[0])
        del stored
        advance(1)
        outcome = outcome_of(task_votes, options)
        advance(2)
        measures = task.kind.measure(
            task_votes.votes, task_votes.everyone, task_votes.gold, options
        )
        measures = copies.allowed_for(measures, task_votes, outcome.votes, options)
        assignment = splitting.assign(task_votes, stored_splits, options)
    return Aggregated(task_votes, outcome, measures, assignment)


def _write(session: Session, context: StepContext, result: Aggregated) -> Facts:
    task, task_votes = context.task, result.task_votes
    outcome, measures, consensus = result.outcome, result.measures, result.outcome.consensus
    per_item = table(
        item_id=task_votes.item_ids,
        value_id=task_votes.label_ids(session, consensus.label, consensus.new_texts),
        from_machine=outcome.from_machine,
        confidence=consensus.confidence,
        is_tie=consensus.is_tie,
        n_votes=np.diff(task_votes.votes.offsets).astype(np.int32),
        agreement=measures.agreement,
        agreement_all=measures.agreement_all,
        entropy=measures.entropy,
    )
    weights = table(
        annotator_id=task_votes.annotator_ids,
        weight=consensus.weight,
        counted_as_annotator_id=to_ids(copies.counted_as(outcome.votes), task_votes.annotator_ids),
    )
    further = {n: task_votes.under_ids(t) for n, t in (measures.tables | consensus.tables).items()}
    votes.replace_results(
        session, task, {"consensus": per_item, "annotator_weights": weights, **further}
    )
    assignment = result.assignment
    splits.assign(session, task, assignment.scheme, assignment.item_ids, assignment.splits)
    groups = votes.copies(session, task) if outcome.votes.copies.groups else []
    notes = [copies.described(groups)] if groups else []
    notes += _on_machines(session, task, result)
    return _summary(context, result, _record_changes(session, context), notes) | {"copies": groups}


def _on_machines(session: Session, task: Task, result: Aggregated) -> list[str]:
    task_votes, best = result.task_votes, result.outcome.votes.best_machine
    if best is not None:
        name = votes.annotator_name(session, task, int(task_votes.annotator_ids[best]))
        return [f"Where no person voted, {name} labels alone: the other machines add nothing."]
    if (
        result.outcome.from_machine.any()
        and not len(task_votes.votes)
        and (task_votes.gold == NONE).all()
    ):
        return ["No person or gold has checked the machines, so errors that they share go unseen."]
    return []


def _record_changes(session: Session, context: StepContext) -> int:
    task, run, previous = context.task, context.run, context.previous
    revision = events.record(session, task, Event.CONSENSUS, f"run {run.id}")
    runs.set_revision(session, run, revision)
    if previous is None:
        return history.record(session, task, revision, Event.VOTES, run_id=run.id)

    if previous.settings | {"split": None} != run.settings | {"split": None}:
        otherwise = "settings"
    elif previous.inputs["release"] != run.inputs["release"]:
        otherwise = "new release"
    else:
        otherwise = "annotator weights"
    since = range(previous.inputs["revision"] + 1, run.inputs["revision"] + 1)
    return history.record_consensus(session, task, revision, run.id, since, otherwise)


def _summary(context: StepContext, result: Aggregated, changed: int, notes: list[str]) -> Facts:
    consensus, method = result.outcome.consensus, result.outcome.method
    labelled, ties = int((consensus.label != NONE).sum()), int(consensus.is_tie.sum())
    n_votes = len(result.task_votes.everyone)
    stats = result.measures.tables.get("task_stats")
    alpha = stats.to_pylist()[0].get("alpha") if stats else None
    figures = [f"{ties:,} tied"]
    if context.previous:
        figures.append(f"{changed:,} changed")
    if alpha is not None and not np.isnan(alpha):
        figures.append(f"Krippendorff's alpha {alpha:.3f}")
    lines = [f"{labelled:,} labels from {n_votes:,} votes by {method}; {', '.join(figures)}."]
    lines += notes
    if scores := result.outcome.gold_scores:
        lines.append(
            f"On {scores.n_items:,} gold items, hidden from it: {method} is right on "
            f"{scores.method:.1%}, majority vote on {scores.majority:.1%}."
        )
        if scores.auto is not None:
            lines[-1] += f" auto is right on only {scores.auto:.1%}, so it used {method}."
    if result.assignment.note:
        lines.append(result.assignment.note)
    return {
        "message": "\n".join(lines),
        "n_labels": labelled,
        "n_votes": n_votes,
        "new_votes": n_votes - (context.previous.summary["n_votes"] if context.previous else 0),
        "labels_changed": changed,
        "ties": ties,
        "alpha": alpha,
        "scheme": result.assignment.scheme.name,
        "gold": scores and vars(scores),
        "method": method,
    }


STEP = Step("aggregate", _inputs, _settings, _read, _compute, _write)
