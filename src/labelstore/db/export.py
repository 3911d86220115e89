"""What an export reads: the curated items, and the rows that belong to each."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from labelstore.arrays import table
from labelstore.db.session import Session, rendered
from labelstore.db.tasks import Task
from labelstore.records import SPLITS, Codes

SOURCES = ("votes", "gold", "review", "machine")

_ITEMS_AT_ONCE = 2_000_000  # bounds the memory of the joins beneath the views
_PAGE = "task_id = :task AND item_id >= :first AND item_id < :beyond"


class Decision(NamedTuple):
    revision: int
    settles: bool
    """False where an undo left the item without a decision."""
    label: str | None
    """None for a removal."""


def items(session: Session, task: Task) -> pa.Table:
    """Every item that has a split. `split` and `label_source` index SPLITS and SOURCES."""
    return _in_pages(
        session,
        task,
        f"""SELECT item_id, item, name_key, value_id, excluded_reason,
            {_code("split", SPLITS)}, {_code("label_source", SOURCES)},
            confidence, n_votes, agreement, entropy, is_tie
        FROM _curated WHERE {_PAGE}""",
    )


def examples(session: Session, task: Task) -> pa.Table:
    """The rows of train, val and test under the task's strategy."""
    return _in_pages(
        session, task, f"SELECT item_id, value_id, weight FROM _examples WHERE {_PAGE}"
    )


def values(session: Session, task: Task) -> pa.Table:
    return session.arrow("SELECT value_id, label FROM _values WHERE task_id = :task", task=task.id)


def nda(session: Session, task: Task) -> pa.Table:
    sql = "SELECT item_id, label_id AS value_id, votes FROM _nda_counts WHERE task_id = :task"
    return session.arrow(sql, task=task.id)


def votes(session: Session, task: Task) -> pa.Table:
    """Those that count as people's."""
    return session.arrow(
        """SELECT item_id, annotator_id, value_id FROM _votes
        WHERE task_id = :task AND (:machines OR NOT machine)""",
        task=task.id,
        machines=task.settings.count_machine_votes,
    )


def annotators(session: Session, task: Task) -> pa.Table:
    sql = "SELECT annotator_id, name FROM _annotators WHERE task_id = :task"
    return session.arrow(sql, task=task.id)


def probabilities(session: Session, task: Task) -> pa.Table:
    """The current main model's, for the items that it was not trained on."""
    return session.arrow(
        """SELECT p.item_id, p.value_id, p.probability FROM _probabilities p
        JOIN _current_trainings c ON c.run_id = p.run_id
        JOIN _trainings t ON t.run_id = p.run_id AND t.main = p.model
        JOIN _predictions o ON o.run_id = p.run_id AND o.item_id = p.item_id AND o.model = p.model
        WHERE p.task_id = :task AND o.out_of_fold""",
        task=task.id,
    )


def matching(task: Task, condition: str) -> str:
    """A query for the sandbox: the task's items for which a user's condition holds."""
    own = rendered("SELECT * FROM item_quality WHERE task = :task", {"task": task.name})
    return f"SELECT item FROM ({own}) AS item_quality WHERE (\n{condition}\n)"


def open_flags(session: Session, task: Task, limit: int) -> tuple[pa.Table, pa.Table]:
    """The head of the queue, the likeliest mistakes first; and those items' NDA."""
    session.stage_query(
        "_queued",
        """SELECT f.item_id, i.name AS item, v.label, s.label AS suggestion, f.reason, f.score,
            row_number() OVER (ORDER BY f.score DESC NULLS LAST, i.name_key) AS place
        FROM _open_flags f
        JOIN _items i ON i.task_id = f.task_id AND i.item_id = f.item_id
        LEFT JOIN _values v ON v.task_id = f.task_id AND v.value_id = f.value_id
        LEFT JOIN _values s ON s.task_id = f.task_id AND s.value_id = f.suggestion_id
        WHERE f.task_id = :task ORDER BY place LIMIT :limit""",
        task=task.id,
        limit=limit,
    )
    votes = session.arrow(
        """SELECT n.item_id, v.label, n.votes FROM _nda_counts n
        JOIN _values v ON v.task_id = n.task_id AND v.value_id = n.label_id
        WHERE n.task_id = :task AND n.item_id IN (SELECT item_id FROM _queued)""",
        task=task.id,
    )
    return session.arrow("SELECT * FROM _queued ORDER BY place").drop_columns("place"), votes


def decisions_on(
    session: Session, task: Task, item_ids: Codes
) -> tuple[dict[int, str | None], dict[int, list[Decision]]]:
    """These items' labels now, and the decisions ever made on them, oldest first."""
    session.stage("_answered", table(item_id=item_ids))
    labelled = """x LEFT JOIN _values v ON v.task_id = x.task_id AND v.value_id = x.value_id
        WHERE x.task_id = :task AND x.item_id IN (SELECT item_id FROM _answered)"""
    labels = session.rows(f"SELECT x.item_id, v.label FROM _labels {labelled}", task=task.id)
    decisions = defaultdict(list)
    for row in session.rows(
        f"""SELECT x.item_id, x.revision, x.removed OR x.value_id IS NOT NULL AS settles, v.label
        FROM _decisions {labelled} ORDER BY x.revision""",
        task=task.id,
    ):
        decisions[row.item_id].append(Decision(row.revision, row.settles, row.label))
    return dict(map(tuple, labels)), decisions


def _in_pages(session: Session, task: Task, sql: str) -> pa.Table:
    last = session.one("SELECT max(item_id) FROM _items WHERE task_id = :task", task=task.id)
    return pa.concat_tables(
        session.arrow(sql, task=task.id, first=first, beyond=first + _ITEMS_AT_ONCE)
        for first in range(0, (last or 0) + 1, _ITEMS_AT_ONCE)
    )


def _code(column: str, words: Sequence[str]) -> str:
    cases = " ".join(f"WHEN '{word}' THEN {code}" for code, word in enumerate(words))
    return f"CAST(CASE {column} {cases} END AS smallint) AS {column}"
