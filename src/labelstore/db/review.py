"""The review queue: its items, reviewers' claims on them, and the progress so far."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from labelstore.arrays import table
from labelstore.db.schema.review import claims
from labelstore.db.session import Session, now
from labelstore.db.tasks import Task

HELD_FOR = timedelta(minutes=10)
SKIPPED_FOR = timedelta(hours=12)
RECENT = 50
"""Progress shows this many of the last decisions, since they best predict the next flags."""

Pool = Literal["flags", "suggestions", "undecided"]
"""Open flags by label, open flags by suggestion, or all labels without gold or a decision."""

_UNDECIDED = """LEFT JOIN _settled_items s USING (task_id, item_id)
    WHERE s.item_id IS NULL AND task_id = :task"""
_POOLS: dict[Pool, str] = {
    "flags": "SELECT * FROM _open_flags WHERE task_id = :task",
    "suggestions": """SELECT task_id, item_id, reason, score, suggestion_id,
            suggestion_id AS value_id
        FROM _open_flags WHERE task_id = :task AND suggestion_id <> value_id""",
    "undecided": f"""SELECT item_id, CAST(NULL AS varchar) AS reason,
            coalesce(suspicion, 1 - confidence) AS score, value_id
        FROM _consensus LEFT JOIN _assessments USING (task_id, item_id)
        {_UNDECIDED} AND value_id IS NOT NULL""",
}
_WAITING = sa.table("_waiting", *map(sa.column, ("item_id", "reason", "score", "value_id")))
_VALUES = sa.table("_values", *map(sa.column, ("task_id", "value_id", "label")))


@dataclass(frozen=True)
class Progress:
    decided: int
    """Flagged items that a reviewer has decided on."""
    proved_right: int
    """Those of them that got another label, or were removed."""
    recent: list[bool]
    """Whether each of the last few proved right, the newest first."""
    wrong_in_task: float | None
    """The sum of the suspicions of all undecided labels, flagged or not."""


class Waiting:
    """The items of a pool, staged until the session ends. `keep` narrows them."""

    def __init__(self, session: Session, task: Task, pool: Pool) -> None:
        self._session, self._task = session, task
        session.stage_query("_waiting", _POOLS[pool], task=task.id)
        self.flags = "_open_flags" if pool == "undecided" else "_waiting"
        """The quickest relation that holds its items' open flags."""
        self._filters: list[sa.ColumnElement[bool]] = []

    def keep(self, column: Literal["reason", "value_id"], values: Sequence[str | int]) -> None:
        self._filters.append(_WAITING.c[column].in_(values))

    def by_reason(self) -> dict[str, int]:
        reason = _WAITING.c.reason
        query = self._select(reason, sa.func.count()).where(reason.is_not(None)).group_by(reason)
        return dict(sorted(map(tuple, self._session.rows(query))))

    def by_label(self) -> pa.Table:
        """Each `value_id` and `label`, and the `n_items` that have it."""
        value_id = _WAITING.c.value_id
        counts = self._select(value_id, sa.func.count().label("n_items")).group_by(value_id)
        counted = counts.subquery()
        return self._session.arrow(
            sa.select(counted, _VALUES.c.label).where(
                _VALUES.c.value_id == counted.c.value_id, _VALUES.c.task_id == self._task.id
            )
        )

    def totals(self) -> tuple[int, float | None]:
        """How many wait, and how many of those are expected to be wrong, if any has a score."""
        query = self._select(sa.func.count(), sa.func.sum(_WAITING.c.score))
        [(count, wrong)] = self._session.rows(query)
        return count, wrong if count else 0

    def first(self, count: int, but: Collection[int] = ()) -> list[int]:
        """The items whose labels are most likely to be wrong."""
        item_id, score = _WAITING.c.item_id, _WAITING.c.score
        query = self._select(item_id).order_by(score.desc().nulls_last(), item_id)
        rows = self._session.rows(query.limit(count + len(but)))
        return [row.item_id for row in rows if row.item_id not in but][:count]

    def among(self, item_ids: Collection[int]) -> set[int]:
        if not item_ids:
            return set()
        query = self._select(_WAITING.c.item_id).where(_WAITING.c.item_id.in_(list(item_ids)))
        return {row.item_id for row in self._session.rows(query)}

    def _select(self, *columns: sa.ColumnElement[Any]) -> sa.Select[*tuple[Any, ...]]:
        return sa.select(*columns).where(*self._filters)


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
    # A decision is compared with the label that the reviewer saw, as the consensus may have moved.
    rows = session.rows(
        """WITH changes AS (
            SELECT item_id, first_value(old_label) OVER item AS found,
                   last_value(new_label) OVER item AS left_as
            FROM _label_history WHERE task_id = :task AND cause = 'decision'
            WINDOW item AS (PARTITION BY item_id ORDER BY revision
                            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ), on_flags AS (
            SELECT item_id, revision,
                   item_id IN (SELECT item_id FROM changes WHERE found IS DISTINCT FROM left_as)
                       AS changed
            FROM _current_decisions
            WHERE task_id = :task AND item_id IN (SELECT item_id FROM _flags WHERE task_id = :task)
        )
        SELECT changed, count(*) OVER () AS decided,
               count(nullif(changed, false)) OVER () AS proved_right
        FROM on_flags ORDER BY revision DESC, item_id LIMIT :recent""",
        task=task.id,
        recent=RECENT,
    )
    undecided = f"SELECT sum(suspicion) FROM _assessments {_UNDECIDED}"
    wrong_in_task = session.one(undecided, task=task.id)
    decided, proved_right = (rows[0].decided, rows[0].proved_right) if rows else (0, 0)
    return Progress(decided, proved_right, [row.changed for row in rows], wrong_in_task)
