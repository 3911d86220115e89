"""What an export reads: the curated items, and the rows that belong to each."""

from collections.abc import Sequence

import pyarrow as pa

from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.records import SPLITS

SOURCES = ("votes", "gold", "review", "machine")

_ITEMS_AT_ONCE = 2_000_000  # This bounds the memory that the views' joins use.
_PAGE = "task_id = :task AND item_id >= :first AND item_id < :beyond"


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
    """People's votes, and machines' too if the settings count them."""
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
    """The current main model's probabilities, for the items that it was not trained on."""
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
    name = f"SELECT name FROM _tasks WHERE task_id = {task.id}"
    # OFFSET keeps the planner from trying the condition on other tasks' rows, where it may fail.
    own = f"SELECT * FROM item_quality WHERE task = ({name}) OFFSET 0"
    return f"SELECT item FROM ({own}) AS item_quality WHERE (\n{condition}\n)"


def _in_pages(session: Session, task: Task, sql: str) -> pa.Table:
    last = session.one("SELECT max(item_id) FROM _items WHERE task_id = :task", task=task.id)
    return pa.concat_tables(
        session.arrow(sql, task=task.id, first=first, beyond=first + _ITEMS_AT_ONCE)
        for first in range(0, (last or 0) + 1, _ITEMS_AT_ONCE)
    )


def _code(column: str, words: Sequence[str]) -> str:
    cases = " ".join(f"WHEN '{word}' THEN {code}" for code, word in enumerate(words))
    return f"CAST(CASE {column} {cases} END AS smallint) AS {column}"
