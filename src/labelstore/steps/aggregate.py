"""The aggregate step: from votes to consensus, the NDA, agreement and splits."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from labelstore import aggregators
from labelstore.arrays import table, to_strings
from labelstore.db import events, history, runs, splits, votes
from labelstore.db.events import Event
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.db.votes import StoredVotes
from labelstore.progress import bar
from labelstore.records import NONE, Consensus, Mask, Measures, MethodOptions
from labelstore.steps import splitting
from labelstore.steps.crowd import Crowd, method_options
from labelstore.steps.running import Facts, Job, Step
from labelstore.steps.splitting import Assignment, StoredSplits

# The events that can change what the votes say.
VOTE_EVENTS = [
    event for event in Event if event not in (Event.CONTENT, Event.PREDICTIONS, Event.CONSENSUS)
]


@dataclass(frozen=True)
class Aggregated:
    crowd: Crowd
    consensus: Consensus
    from_machine: Mask
    measures: Measures
    assignment: Assignment
    gold_scores: Facts | None


def consensus_of(crowd: Crowd, options: MethodOptions) -> tuple[Consensus, Mask]:
    """People's consensus, with the machines' where no person voted; and which items those are."""
    kind, method = crowd.task.kind, crowd.task.settings.method
    people = aggregators.aggregate(kind, method, crowd.votes, crowd.known, options)
    unvoted = (np.diff(crowd.votes.offsets) == 0) & (np.diff(crowd.everyone.offsets) > 0)
    if not unvoted.any():
        return people, unvoted

    machine_votes = crowd.everyone.select(unvoted[crowd.everyone.item])
    machines = aggregators.aggregate(kind, method, machine_votes, crowd.known, options)
    built = [to_strings([]) if c.new_texts is None else c.new_texts for c in (people, machines)]
    machine_label = machines.label + len(built[0]) * (machines.label >= len(crowd.votes.labels))
    both = Consensus(
        label=np.where(unvoted, machine_label, people.label).astype(np.int32),
        confidence=np.where(unvoted, machines.confidence, people.confidence),
        is_tie=np.where(unvoted, machines.is_tie, people.is_tie),
        weight=people.weight,
        new_texts=pa.concat_arrays([texts.cast(pa.large_string()) for texts in built]),
        tables={
            name: pa.concat_tables(c.tables[name] for c in (people, machines) if name in c.tables)
            for name in people.tables | machines.tables
        },
    )
    return both, unvoted


def vote_settings(task: Task) -> Facts:
    """The settings that decide which votes count, and how they are compared."""
    names = {"count_machine_votes", "count_uncertain_votes", "fold_case", "fold_punctuation"}
    return {"kind": task.kind.name, **task.settings.model_dump(include=names)}


def _settings(task: Task) -> Facts:
    settings = vote_settings(task) | {"method": task.settings.method}
    if task.settings.method.endswith("rasa"):
        settings["text_encoder"] = task.settings.text_encoder
    return settings | {"split": splitting.rule_name(task.settings)}


def _inputs(session: Session, task: Task) -> Facts:
    return {"revision": events.latest(session, task, *VOTE_EVENTS)}


def _read(session: Session, job: Job) -> tuple[StoredVotes, StoredSplits]:
    return votes.read(session, job.task), splitting.read(session, job.task)


def _compute(job: Job, stored: tuple[StoredVotes, StoredSplits]) -> Aggregated:
    task, stored_splits = job.task, stored[1]
    options = method_options(job.workspace, task, job.device)
    with bar(f"Aggregating {len(stored[0].votes):,} votes", 4) as advance:
        crowd = Crowd.of(task, stored[0])
        del stored
        advance(1)
        consensus, from_machine = consensus_of(crowd, options)
        advance(2)
        measures = task.kind.measures.measure(crowd.votes, crowd.everyone, crowd.gold, options)
        assignment = splitting.assign(crowd, stored_splits, options)
        gold_scores = _gold_scores(crowd, options)
    return Aggregated(crowd, consensus, from_machine, measures, assignment, gold_scores)


def _gold_scores(crowd: Crowd, options: MethodOptions) -> Facts | None:
    if (crowd.gold == NONE).all():
        return None
    from labelstore.aggregators.held_out import gold_scores

    task = crowd.task
    scores = gold_scores(task.kind, task.settings.method, crowd.votes, crowd.gold, options)
    return vars(scores) if scores else None


def _write(session: Session, job: Job, result: Aggregated) -> Facts:
    task, crowd, consensus, measures = job.task, result.crowd, result.consensus, result.measures
    per_item = table(
        item_id=crowd.item_ids,
        value_id=crowd.label_ids(session, consensus.label, consensus.new_texts),
        from_machine=result.from_machine,
        confidence=consensus.confidence,
        is_tie=consensus.is_tie,
        n_votes=np.diff(crowd.votes.offsets).astype(np.int32),
        agreement=measures.agreement,
        agreement_all=measures.agreement_all,
        entropy=measures.entropy,
    )
    weights = table(annotator_id=crowd.annotator_ids, weight=consensus.weight)
    further = {n: crowd.under_ids(t) for n, t in (measures.tables | consensus.tables).items()}
    votes.replace_results(
        session, task, {"consensus": per_item, "annotator_weights": weights, **further}
    )
    assignment = result.assignment
    splits.assign(session, task, assignment.scheme, assignment.item_ids, assignment.splits)
    return _summary(job, result, _record_changes(session, job))


def _record_changes(session: Session, job: Job) -> int:
    task, run, previous = job.task, job.run, job.previous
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


def _summary(job: Job, result: Aggregated, changed: int) -> Facts:
    method, n_votes = job.task.settings.method, len(result.crowd.everyone)
    labelled, ties = int((result.consensus.label != NONE).sum()), int(result.consensus.is_tie.sum())
    alpha = result.measures.tables["task_stats"].to_pylist()[0].get("alpha")
    figures = [f"{ties:,} tied"]
    if job.previous:
        figures.append(f"{changed:,} changed")
    if alpha is not None and not np.isnan(alpha):
        figures.append(f"Krippendorff's alpha {alpha:.3f}")
    lines = [f"{labelled:,} labels from {n_votes:,} votes by {method}; {', '.join(figures)}."]
    if scores := result.gold_scores:
        lines.append(
            f"On {scores['n_items']:,} gold items, hidden from it: {method} is right on "
            f"{scores['method']:.1%}, majority vote on {scores['majority']:.1%}."
        )
    if result.assignment.note:
        lines.append(result.assignment.note)
    return {
        "message": "\n".join(lines),
        "n_labels": labelled,
        "n_votes": n_votes,
        "new_votes": n_votes - (job.previous.summary["n_votes"] if job.previous else 0),
        "labels_changed": changed,
        "ties": ties,
        "alpha": alpha,
        "scheme": result.assignment.scheme.name,
        "gold": scores,
    }


STEP = Step("aggregate", _inputs, _settings, _read, _compute, _write)
