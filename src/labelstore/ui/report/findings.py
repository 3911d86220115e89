"""What the report says of a task."""

from __future__ import annotations

from dataclasses import dataclass

from labelstore.db import overview as figures
from labelstore.db import report, review
from labelstore.db.overview import Row
from labelstore.engine.workspace import Workspace
from labelstore.protocols.card import Card
from labelstore.steps.review import cards, overview, queue
from labelstore.steps.review.overview import Overview

__all__ = ["Findings", "Row"]

_SUSPECTS = 24
_ANNOTATORS = 10


@dataclass(frozen=True)
class Findings:
    task: str
    shape: str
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


def of(workspace: Workspace, task: str) -> Findings:
    """The report's contents, as data. Reviewers get a turn between its sessions."""
    found, read = workspace.task(task), workspace.db.read
    with read() as session:
        glance = overview.read(session, found)
    with read() as session:
        waiting = review.Waiting(session, found, "flags")
        suspects = cards.read(session, found, waiting.first(_SUSPECTS), waiting.flags)
        classes = queue.class_names(session, found)
        busiest = figures.annotators(session, found, "votes", _ANNOTATORS, 0, "")
        doubtful = figures.annotators(session, found, "spam", _ANNOTATORS, 0, "")
        comparison = report.last_comparison(session, found)
    with read() as session:
        by_entropy = report.accuracy_by_entropy(session, found)
    with read() as session:
        by_votes = report.entropy_by_votes(session, found, glance.main_model or "")
        by_class = report.class_performance(session, found, glance.main_model or "")
        has_both = {"cxe", "kld"} <= {row["model"] for row in by_entropy}
        two_models = report.two_models(session, found) if has_both else []
    return Findings(
        found.name,
        found.kind.shape,
        glance,
        cards.laid_out(found, suspects, classes),
        busiest,
        doubtful,
        comparison,
        by_entropy,
        by_votes,
        by_class,
        two_models,
    )
