"""The review queue: what waits in it, who holds which items, and how far the work has come."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from labelstore.arrays import table
from labelstore.db.schema.review import claims
from labelstore.db.session import Session, now
from labelstore.db.tasks import Task

HELD_FOR = timedelta(minutes=10)
SKIPPED_FOR = timedelta(hours=12)
RECENT = 50
"""The queue runs from likely faults to unlikely ones, so its last decisions say the most."""

Pool = Literal["flags", "suggestions", "undecided"]
"""Open flags by their label, the same by their suggestion, or every label not yet settled."""

_UNSETTLED = """LEFT JOIN _settled_items s USING (task_id, item_id)
    WHERE s.item_id IS NULL AND task_id = :task"""
_POOLS: dict[Pool, str] = {
    "flags": "SELECT * FROM _open_flags WHERE task_id = :task",
    "suggestions": """SELECT task_id, item_id, reason, score, suggestion_id,
            suggestion_id AS value_id
        FROM _open_flags WHERE task_id = :task AND suggestion_id <> value_id""",
    "undecided": f"""SELECT item_id, CAST(NULL AS varchar) AS reason,
            coalesce(suspicion, 1 - confidence) AS score, value_id
        FROM _consensus LEFT JOIN _assessments USING (task_id, item_id)
        {_UNSETTLED} AND value_id IS NOT NULL""",
}


@dataclass(frozen=True)
class Progress:
    decided: int
    """Flagged items that a reviewer has settled."""
    proved_right: int
    """Those of them that got another label, or were removed."""
    recent: list[bool]
    """Whether each of the last few proved right, the newest first."""
    wrong_in_task: float | None
    """The sum of the suspicions of all unsettled labels, flagged or not."""


class Waiting:
    """The items of a pool, for the length of a session."""

    def __init__(self, session: Session, task: Task, pool: Pool) -> None:
        self._session, self._task = session, task
        session.stage_query("_waiting", _POOLS[pool], task=task.id)
        self.flags = "_open_flags" if pool == "undecided" else "_waiting"
        """The quickest relation that holds its items' open flags."""
        self._condition = "TRUE"
        self._values: dict[str, Any] = {}

    def by_reason(self) -> dict[str, int]:
        sql = "SELECT reason, count(*) FROM _waiting WHERE reason IS NOT NULL GROUP BY reason"
        return dict(sorted(map(tuple, self._session.rows(sql))))

    def by_label(self) -> pa.Table:
        """Each `value_id` and `label`, and the `n_items` kept so far that have it."""
        return self._session.arrow(
            f"""SELECT value_id, label, n_items FROM _values JOIN (
                SELECT value_id, count(*) AS n_items FROM _waiting WHERE {self._condition}
                GROUP BY value_id
            ) AS counted USING (value_id) WHERE task_id = :task""",
            task=self._task.id,
            **self._values,
        )

    def keep(self, column: Literal["reason", "value_id"], values: Sequence[str | int]) -> None:
        self._condition += f" AND {column} IN :{column}"
        self._values[column] = list(values)

    def totals(self) -> tuple[int, float | None]:
        """How many wait, and how many of those are expected to be wrong, if any has a score."""
        sql = f"SELECT count(*), sum(score) FROM _waiting WHERE {self._condition}"
        [(count, wrong)] = self._session.rows(sql, **self._values)
        return count, wrong if count else 0

    def first(self, count: int, but: Collection[int] = ()) -> list[int]:
        """The likeliest faults."""
        rows = self._session.rows(
            f"""SELECT item_id FROM _waiting WHERE {self._condition}
            ORDER BY score DESC NULLS LAST, item_id LIMIT :enough""",
            enough=count + len(but),
            **self._values,
        )
        return [row.item_id for row in rows if row.item_id not in but][:count]

    def among(self, item_ids: Collection[int]) -> set[int]:
        if not item_ids:
            return set()
        sql = f"SELECT item_id FROM _waiting WHERE {self._condition} AND item_id IN :items"
        return {row.item_id for row in self._session.rows(sql, items=[*item_ids], **self._values)}


def claimed(session: Session, task: Task, reviewer: str) -> tuple[set[int], set[int]]:
    """The items that others hold, and those that this reviewer has skipped."""
    rows = session.rows(
        """SELECT item_id, skipped FROM _claims
        WHERE task_id = :task AND skipped = (reviewer = :reviewer)""",
        task=task.id,
        reviewer=reviewer,
    )
    return {r.item_id for r in rows if not r.skipped}, {r.item_id for r in rows if r.skipped}


def release(session: Session, task: Task, reviewer: str, unskipped: Sequence[int] | None) -> None:
    """End lapsed claims, a reviewer's holds, and their skips of these items (of all, if None)."""
    session.execute(
        """DELETE FROM _claims WHERE expires_at < :now OR task_id = :task AND reviewer = :reviewer
        AND (NOT skipped OR :every OR item_id IN :items)""",
        now=now(),
        task=task.id,
        reviewer=reviewer,
        every=unskipped is None,
        items=list(unskipped or []),
    )


def claim(
    session: Session, task: Task, reviewer: str, item_ids: Sequence[int], *, skipped: bool = False
) -> None:
    """Keep items from other reviewers or, if skipped, from this one."""
    session.append(
        claims,
        table(item_id=np.array(item_ids, np.int32)),
        task_id=task.id,
        reviewer=reviewer,
        skipped=skipped,
        expires_at=now() + (SKIPPED_FOR if skipped else HELD_FOR),
    )


def progress(session: Session, task: Task) -> Progress:
    # Against the label that the reviewer found, since the votes' own may have changed since.
    rows = session.rows(
        """WITH changes AS (
            SELECT item_id, first_value(old_label) OVER item AS found,
                   last_value(new_label) OVER item AS left_as
            FROM _label_history WHERE task_id = :task AND cause = 'decision'
            WINDOW item AS (PARTITION BY item_id ORDER BY revision
                            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ), settled AS (
            SELECT item_id, revision,
                   item_id IN (SELECT item_id FROM changes WHERE found IS DISTINCT FROM left_as)
                       AS changed
            FROM _current_decisions
            WHERE task_id = :task AND item_id IN (SELECT item_id FROM _flags WHERE task_id = :task)
        )
        SELECT changed, count(*) OVER () AS decided,
               count(nullif(changed, false)) OVER () AS proved_right
        FROM settled ORDER BY revision DESC, item_id LIMIT :recent""",
        task=task.id,
        recent=RECENT,
    )
    unsettled = f"SELECT sum(suspicion) FROM _assessments {_UNSETTLED}"
    wrong_in_task = session.one(unsettled, task=task.id)
    decided, proved_right = (rows[0].decided, rows[0].proved_right) if rows else (0, 0)
    return Progress(decided, proved_right, [row.changed for row in rows], wrong_in_task)
