"""Gold, decisions and bans: the records that outrank or exclude votes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from labelstore.arrays import table, to_arrow, to_numpy, to_strings
from labelstore.db import events, history, same_answers
from labelstore.db.events import Event
from labelstore.db.schema import records
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.records import NONE, Codes, Mask

Action = Literal["accept", "label", "remove", "undo"]


def new_gold(session: Session, task: Task, item_ids: Codes, value_ids: Codes) -> Mask:
    """Which of these answers are not their item's gold already."""
    gold = session.arrow(
        "SELECT item_id, value_id FROM _current_gold WHERE task_id = :task", task=task.id
    )
    gold_items = to_numpy(gold["item_id"])
    current = np.full(max(item_ids.max(initial=0), gold_items.max(initial=0)) + 1, NONE)
    current[gold_items] = to_numpy(gold["value_id"])
    differs: Mask = current[item_ids] != value_ids
    return differs


def given_in(session: Session, task: Task, item_ids: Codes, value_ids: Codes) -> Codes:
    """Per answer: the last batch, not undone, that gave it as gold; or NONE."""
    session.stage(
        "_answers", table(place=np.arange(len(item_ids)), item_id=item_ids, value_id=value_ids)
    )
    found = session.arrow(
        """SELECT place, max(coalesce(repeats_batch_id, batch_id)) AS batch
        FROM _gold JOIN _batches USING (task_id, batch_id) JOIN _answers USING (item_id, value_id)
        WHERE task_id = :task AND undone_in IS NULL GROUP BY place""",
        task=task.id,
    )
    batches = np.full(len(item_ids), NONE, np.int32)
    batches[to_numpy(found["place"])] = to_numpy(found["batch"])
    return batches


def identical_gold(
    session: Session, task: Task, digest: str, item_ids: Codes, value_ids: Codes
) -> int | None:
    """The last batch, not undone, with the votes of this digest and exactly these answers."""
    session.stage("_answers", table(item_id=item_ids, value_id=value_ids))
    batch: int | None = session.one(
        """SELECT batch_id
        FROM _gold g JOIN _batches USING (task_id, batch_id)
        LEFT JOIN _answers a ON a.item_id = g.item_id AND a.value_id = g.value_id
        WHERE task_id = :task AND digest = :digest AND undone_in IS NULL
        GROUP BY batch_id HAVING count(*) = :n AND count(a.item_id) = :n ORDER BY batch_id DESC""",
        task=task.id,
        digest=digest,
        n=len(item_ids),
    )
    return batch


def add_gold(session: Session, task: Task, batch: int, rows: pa.Table) -> None:
    """`rows` has item_id, value_id and repeats_batch_id."""
    session.append(records.gold, rows, task_id=task.id, batch_id=batch)
    history.record(session, task, events.latest(session, task), Event.GOLD)
    same_answers.rebuild(session, task)


def current_values(session: Session, task: Task, item_ids: Codes) -> Codes:
    """The value that accepting each item keeps. A removed item gets its gold or consensus back."""
    rows = session.rows(
        """SELECT item_id, coalesce(value_id, gold_value_id, consensus_value_id, -1)
        FROM _labels WHERE task_id = :task AND item_id IN :items""",
        task=task.id,
        items=item_ids,
    )
    value = dict(map(tuple, rows))
    return np.array([value[item] for item in item_ids.tolist()], np.int32)


def decisions_in_force(session: Session, task: Task, item_ids: Codes) -> dict[int, list[int]]:
    """Per item: the value of each decision not undone, oldest first, and NONE for a removal."""
    rows = session.rows(
        """SELECT item_id, action, coalesce(value_id, -1) AS value_id FROM _decisions
        WHERE task_id = :task AND item_id IN :items ORDER BY revision""",
        task=task.id,
        items=item_ids,
    )
    stacks: dict[int, list[int]] = defaultdict(list)
    for row in rows:
        if row.action == "undo":
            stacks[row.item_id].pop()
        else:
            stacks[row.item_id].append(row.value_id)
    return stacks


def add_decisions(
    session: Session,
    task: Task,
    item_ids: Codes,
    actions: Sequence[Action],
    value_ids: Codes,
    removed: Mask,
    reviewers: Sequence[str | None],
    notes: Sequence[str | None],
    detail: str,
) -> None:
    revision = events.record(session, task, Event.DECISION, detail)
    rows = table(
        item_id=item_ids,
        action=to_strings(actions),
        value_id=to_arrow(value_ids, value_ids == NONE),
        removed=removed,
        reviewer=to_strings(reviewers),
        note=to_strings(notes),
    )
    session.append(records.decisions, rows, task_id=task.id, revision=revision)
    history.record(session, task, revision, Event.DECISION, item_ids)
    same_answers.add_for_decisions(session, task, item_ids)


def set_banned(
    session: Session, task: Task, annotator_ids: Codes, banned: bool, detail: str
) -> int:
    """Returns how many annotators that changed."""
    now = session.arrow("SELECT annotator_id FROM _banned WHERE task_id = :task", task=task.id)
    changing = np.unique(annotator_ids[np.isin(annotator_ids, to_numpy(now[0])) != banned])
    if len(changing):
        revision = events.record(session, task, Event.BAN if banned else Event.UNBAN, detail)
        rows = table(annotator_id=changing)
        session.append(records.bans, rows, task_id=task.id, revision=revision, banned=banned)
    return len(changing)
