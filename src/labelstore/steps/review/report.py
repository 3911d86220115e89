"""What the report says of a task."""

from dataclasses import dataclass

from labelstore.db import overview as figures
from labelstore.db import report, review
from labelstore.db.overview import Row
from labelstore.engine.workspace import Workspace
from labelstore.protocols.card import Card, CardLayout
from labelstore.steps.review import cards, overview
from labelstore.steps.review.overview import Overview

_SUSPECTS = 24
_ANNOTATORS = 10


@dataclass(frozen=True)
class TaskReport:
    task: str
    layout: CardLayout
    overview: Overview
    suspects: list[Card]
    busiest: list[Row]
    """Rows of `annotator_quality`."""
    least_reliable: list[Row]
    comparison: list[Row]
    """The last run of `compare`, on `test`."""
    accuracy_by_entropy: list[Row]
    entropy_by_votes: list[Row]
    class_performance: list[Row]
    two_models: list[Row]


def read(workspace: Workspace, name: str) -> TaskReport:
    """It reads in several short sessions, so that reviewers need not wait for all of it."""
    task, summary = workspace.task(name), overview.read(workspace, name)
    with workspace.db.read() as session:
        waiting = review.Waiting(session, task, "flags")
        suspects = cards.read(session, task, waiting.first(_SUSPECTS), waiting.flags)
        classes = cards.class_names(session, task)
        busiest = figures.annotators(session, task, "votes", _ANNOTATORS)
        doubtful = figures.annotators(session, task, "spam", _ANNOTATORS)
        comparison = report.last_comparison(session, task)
    with workspace.db.read() as session:
        by_entropy = report.accuracy_by_entropy(session, task)
    with workspace.db.read() as session:
        by_votes = report.entropy_by_votes(session, task, summary.main_model or "")
        by_class = report.class_performance(session, task, summary.main_model or "")
        has_both = {"cxe", "kld"} <= {row["model"] for row in by_entropy}
        two_models = report.two_models(session, task) if has_both else []
    return TaskReport(
        task.name,
        task.kind.card,
        summary,
        cards.with_evidence(task, suspects, classes),
        busiest,
        doubtful,
        comparison,
        by_entropy,
        by_votes,
        by_class,
        two_models,
    )
