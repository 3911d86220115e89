"""Claiming items for a reviewer, and saving decisions on them. Each call takes one session."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from labelstore.db import cards as card_rows
from labelstore.db import review
from labelstore.db.tasks import Task
from labelstore.db.verdicts import Action
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError
from labelstore.steps import curate
from labelstore.steps.review import cards
from labelstore.steps.review.records import CardDecision, Claimed, ClaimRequest


def claim(workspace: Workspace, name: str | None, request: ClaimRequest) -> Claimed:
    """Reserve for a reviewer the most suspect items that nobody else has claimed."""
    with workspace.db.write() as session:
        task, reviewer = cards.task_in(workspace, session, name), request.reviewer
        waiting = review.Waiting(session, task, request.pool)
        reasons = waiting.by_reason()
        if request.reason:
            waiting.keep("reason", [request.reason])
        layout, listed = task.kind.card, cards.class_names(session, task)
        can_filter = bool(layout.filter_classes(listed))
        by_class = _keep_class(waiting, task, request.in_class) if can_filter else {}
        (n_waiting, expected_wrong), progress = waiting.totals(), review.progress(session, task)

        review.release(session, task, reviewer, None if request.forget_skips else request.holding)
        review.claim(session, task, reviewer, request.skipped, skipped=True)
        taken, skipped = review.claimed(session, task, reviewer)
        kept = set(request.holding) - taken
        item_ids = waiting.first(request.count, but=taken | skipped | kept)
        review.claim(session, task, reviewer, [*kept, *item_ids])

        withheld = waiting.among(taken | skipped)
        plain = cards.read(session, task, item_ids, waiting.flags)
    return Claimed(
        layout=layout,
        cards=cards.with_evidence(task, plain, listed),
        lost=sorted(set(request.holding) & taken),
        waiting=n_waiting,
        expected_wrong=expected_wrong,
        held_by_others=len(withheld & taken),
        skipped=len(withheld & skipped),
        reasons=reasons,
        classes=by_class,
        progress=progress,
    )


def release(
    workspace: Workspace, name: str | None, reviewer: str, skipped: Sequence[int] = ()
) -> None:
    """Return a reviewer's items to the queue, and note those that they skipped."""
    with workspace.db.write() as session:
        task = cards.task_in(workspace, session, name)
        review.release(session, task, reviewer, [])
        review.claim(session, task, reviewer, skipped, skipped=True)


def decide(
    workspace: Workspace, name: str | None, reviewer: str, choices: Sequence[CardDecision]
) -> dict[int, str]:
    """Commit the choices on cards that are still current. Returns why each of the others was not.

    A choice that was saved already is not saved twice, so a reviewer's page may safely send again.
    """
    verdicts: list[tuple[int, curate.Verdict]] = []
    refusals = {}
    with workspace.db.write() as session:
        task, item_ids = cards.task_in(workspace, session, name), [choice.id for choice in choices]
        current = card_rows.labels(session, task, item_ids)
        decisions = card_rows.decisions(session, task, item_ids)
        for choice in choices:
            if not current[choice.id]:
                raise InputError(f"Task {task.name!r} no longer has this item. Reload the page.")
            now, since = current[choice.id][0], decisions[choice.id][choice.version :]
            if not since:
                keeps = choice.action == "label" and choice.label and choice.label == now["label"]
                action: Action = "accept" if keeps else choice.action
                verdict = curate.Verdict(now["item"], action, choice.label, reviewer)
                verdicts.append((choice.id, verdict))
            elif not _is_saved(choice, reviewer, now, since):
                who = since[-1]["reviewer"] or "Someone"
                refusals[choice.id] = f"{who} decided on {now['item']} meanwhile, and that stands."
        if verdicts:
            ids, given = zip(*verdicts, strict=True)
            curate.decide_on(session, task, np.array(ids, np.int32), given)
    return refusals


def items_by_class(task: Task, counted: pa.Table) -> dict[str, int]:
    """Turn `n_items` by `label` into counts by class. A label counts for each class it names."""
    n_items: dict[str, int] = defaultdict(int)
    for label, count in zip(
        *counted.select(["label", "n_items"]).to_pydict().values(), strict=True
    ):
        for name in task.kind.classes_in([label]):
            n_items[name] += count
    return n_items


def _is_saved(
    choice: CardDecision, reviewer: str, now: dict[str, Any], since: list[dict[str, Any]]
) -> bool:
    """Whether the item's one later decision is this very choice."""
    if [decision["reviewer"] for decision in since] != [reviewer]:
        return False
    if choice.action == "label":
        return bool(now["label"] == choice.label and since[0]["action"] != "undo")
    return bool(since[0]["action"] == choice.action)


def _keep_class(waiting: review.Waiting, task: Task, in_class: str | None) -> dict[str, int]:
    """Narrow the queue to labels that name a class. Returns every class's count from before."""
    counted = waiting.by_label()
    if in_class:
        values = zip(counted["value_id"].to_pylist(), counted["label"].to_pylist(), strict=True)
        naming = [value for value, label in values if in_class in task.kind.classes_in([label])]
        waiting.keep("value_id", naming)
    return dict(sorted(items_by_class(task, counted).items()))
