"""Handing out items, and taking decisions on them. Each takes one session and never publishes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from labelstore.db import cards as card_rows
from labelstore.db import classes, names, review, tasks
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.db.verdicts import Action
from labelstore.engine.workspace import Workspace, only
from labelstore.errors import InputError
from labelstore.protocols.card import Card
from labelstore.steps import curate
from labelstore.steps.review import cards
from labelstore.steps.review.records import Choice, Hand, Wanted


def hand_out(workspace: Workspace, name: str | None, wanted: Wanted) -> Hand:
    """The likeliest faults that nobody else holds, which are then this reviewer's for a while."""
    with workspace.db.write() as session:
        task, reviewer = _task(workspace, session, name), wanted.reviewer
        waiting = review.Waiting(session, task, wanted.pool)
        reasons = waiting.by_reason()
        if wanted.reason:
            waiting.keep("reason", [wanted.reason])
        by_class = _keep_class(waiting, task, wanted.in_class) if task.kind.has_classes else {}
        (n_waiting, expected_wrong), progress = waiting.totals(), review.progress(session, task)

        review.release(session, task, reviewer, None if wanted.forget_skips else wanted.holding)
        review.claim(session, task, reviewer, wanted.skipped, skipped=True)
        taken, skipped = review.claimed(session, task, reviewer)
        kept = set(wanted.holding) - taken
        item_ids = waiting.first(wanted.count, but=taken | skipped | kept)
        review.claim(session, task, reviewer, [*kept, *item_ids])

        withheld = waiting.among(taken | skipped)
        plain = cards.read(session, task, item_ids, waiting.flags)
        listed = class_names(session, task)
    return Hand(
        shape=task.kind.shape,
        cards=cards.laid_out(task, plain, listed),
        lost=sorted(set(wanted.holding) & taken),
        waiting=n_waiting,
        expected_wrong=expected_wrong,
        held_by_others=len(withheld & taken),
        skipped=len(withheld & skipped),
        reasons=reasons,
        classes=by_class,
        progress=progress,
    )


def hand_back(
    workspace: Workspace, name: str | None, reviewer: str, skipped: Sequence[int]
) -> None:
    with workspace.db.write() as session:
        task = _task(workspace, session, name)
        review.release(session, task, reviewer, [])
        review.claim(session, task, reviewer, skipped, skipped=True)


def card_of(workspace: Workspace, name: str | None, item: str) -> Card:
    """Any item's card, whoever holds it."""
    with workspace.db.read() as session:
        task = _task(workspace, session, name)
        plain = cards.read(session, task, [names.item_id(session, task, item)])
        listed = class_names(session, task)
    return cards.laid_out(task, plain, listed)[0]


def settle(
    workspace: Workspace, name: str | None, reviewer: str, choices: Sequence[Choice]
) -> dict[int, str]:
    """Commit the choices on cards that are still current. Returns why each of the others was not.

    A choice that was saved already is not saved twice, so a reviewer's page may safely send again.
    """
    verdicts: list[tuple[int, curate.Verdict]] = []
    refusals = {}
    with workspace.db.write() as session:
        task, item_ids = _task(workspace, session, name), [choice.id for choice in choices]
        standing = card_rows.labels(session, task, item_ids)
        decisions = card_rows.decisions(session, task, item_ids)
        for choice in choices:
            if not standing[choice.id]:
                raise InputError(f"Task {task.name!r} no longer has this item. Reload the page.")
            now, since = standing[choice.id][0], decisions[choice.id][choice.version :]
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


def class_names(session: Session, task: Task) -> list[str]:
    return [entry.name for entry in classes.read(session, task).active(by_rank=True)]


def items_by_class(task: Task, counted: pa.Table) -> dict[str, int]:
    """From the `n_items` that have each `label`. A set counts for each of its classes."""
    n_items: dict[str, int] = defaultdict(int)
    for label, count in zip(
        *counted.select(["label", "n_items"]).to_pydict().values(), strict=True
    ):
        for name in task.kind.classes_in([label]):
            n_items[name] += count
    return n_items


def _is_saved(
    choice: Choice, reviewer: str, now: dict[str, Any], since: list[dict[str, Any]]
) -> bool:
    """Whether the item's one later decision is this very choice."""
    if [decision["reviewer"] for decision in since] != [reviewer]:
        return False
    if choice.action == "label":
        return bool(now["label"] == choice.label and since[0]["action"] != "undo")
    return bool(since[0]["action"] == choice.action)


def _keep_class(waiting: review.Waiting, task: Task, wanted: str | None) -> dict[str, int]:
    """Narrow the queue to labels that name a class. Returns every class's count from before."""
    counted = waiting.by_label()
    if wanted:
        values = zip(counted["value_id"].to_pylist(), counted["label"].to_pylist(), strict=True)
        naming = [value for value, label in values if wanted in task.kind.classes_in([label])]
        waiting.keep("value_id", naming)
    return dict(sorted(items_by_class(task, counted).items()))


def _task(workspace: Workspace, session: Session, name: str | None) -> Task:
    """Within the caller's session, as another would cost as much as the decision itself."""
    return only(tasks.listed(session, workspace.settings), name)
