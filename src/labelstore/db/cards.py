"""The rows behind the cards of a few items, grouped by item id."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from labelstore.db.content import IMAGE, REFERENCE, TEXT
from labelstore.db.overview import main_model
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.protocols.card import NAMES_SHOWN

TEXT_SHOWN = 20_000
"""A card shows this many characters of an item's attached text."""

Rows = dict[int, list[dict[str, Any]]]

# The items are tested twice on purpose. The plain test lets DuckDB skip blocks and PostgreSQL use
# an index. DuckDB applies the IS TRUE test while it scans, and so reads no other row's columns.
_THESE = "task_id = :task AND item_id IN :items AND (item_id IN :items) IS TRUE"


def labels(session: Session, task: Task, item_ids: Sequence[int]) -> Rows:
    sql = f"""SELECT item_id, item, value_id AS label, label_source, removed
        FROM _labels WHERE {_THESE}"""
    return _with_labels(session, task, "label", _by_item(session, task, item_ids, sql))


def flags(session: Session, task: Task, item_ids: Sequence[int], among: str) -> Rows:
    """The open flags. `among` names `_open_flags` or a staged part of it."""
    sql = f"SELECT item_id, reason, score, suggestion_id AS suggestion FROM {among} WHERE {_THESE}"
    return _with_labels(session, task, "suggestion", _by_item(session, task, item_ids, sql))


def assessments(session: Session, task: Task, item_ids: Sequence[int]) -> Rows:
    sql = f"SELECT item_id, suspicion, unchecked_reason FROM _assessments WHERE {_THESE}"
    return _by_item(session, task, item_ids, sql)


def decisions(session: Session, task: Task, item_ids: Sequence[int]) -> Rows:
    """Every decision, undone or not, the oldest first."""
    sql = f"SELECT item_id, action, reviewer FROM _decisions WHERE {_THESE} ORDER BY revision"
    return _by_item(session, task, item_ids, sql)


def votes(session: Session, task: Task, item_ids: Sequence[int]) -> Rows:
    """For each label, how many gave it and a few of them, the most trusted first."""
    # With FILTER, DuckDB's window takes time in the square of an answer's votes.
    return _by_item(
        session,
        task,
        item_ids,
        f"""SELECT * FROM (
            SELECT item_id, label, p.name AS annotator, machine, s.agreement,
                count(*) OVER answer AS n_given,
                count(nullif(machine, false)) OVER answer AS n_machine,
                row_number() OVER (answer ORDER BY s.agreement DESC NULLS LAST, p.name_key, machine)
                    AS place
            FROM (SELECT * FROM _votes WHERE {_THESE}) AS v
            JOIN _values USING (task_id, value_id)
            LEFT JOIN _annotators p USING (task_id, annotator_id)
            LEFT JOIN _annotator_stats s USING (task_id, annotator_id)
            WINDOW answer AS (PARTITION BY item_id, label)
        ) AS given WHERE place <= {NAMES_SHOWN} ORDER BY place""",
    )


def predictions(session: Session, task: Task, item_ids: Sequence[int]) -> tuple[Rows, Rows]:
    """The main model's label, and its distribution."""
    main = main_model(session, task)
    these = f"{_THESE} AND run_id = :run AND model = :model"
    queries = (
        f"""SELECT item_id, label, confidence, out_of_fold
        FROM (SELECT * FROM _predictions WHERE {these}) AS p
        JOIN _values USING (task_id, value_id)""",
        f"""SELECT item_id, label, sum(probability) AS probability
        FROM (SELECT * FROM _probabilities WHERE {these}) AS p
        JOIN _values USING (task_id, value_id) GROUP BY item_id, label""",
    )
    label, shares = (_by_item(session, task, item_ids if main else [], q, **main) for q in queries)
    return label, shares


def content(session: Session, task: Task, item_ids: Sequence[int]) -> Rows:
    """A row for each of an item's text, reference and image."""
    return _by_item(
        session,
        task,
        item_ids,
        f"""SELECT item_id, slot, left(text, {TEXT_SHOWN + 1}) AS text, hash, pack, start, size
        FROM (
            SELECT * FROM _attachments
            WHERE {_THESE} AND slot IN ('{IMAGE}', '{TEXT}', '{REFERENCE}')
        ) AS attached LEFT JOIN _blobs USING (blob_id)""",
    )


def image(session: Session, hash: str) -> list[dict[str, Any]]:
    """The place of the blob with this hash, if it is some item's image."""
    return session.dicts(
        """SELECT pack, start, size FROM _blobs WHERE hash = :hash
        AND blob_id IN (SELECT blob_id FROM _attachments WHERE slot = :slot)""",
        hash=hash,
        slot=IMAGE,
    )


def _by_item(
    session: Session, task: Task, item_ids: Sequence[int], sql: str, **values: Any
) -> Rows:
    rows: Rows = defaultdict(list)
    if item_ids:
        for row in session.dicts(sql, task=task.id, items=list(item_ids), **values):
            rows[row.pop("item_id")].append(row)
    return rows


def _with_labels(session: Session, task: Task, column: str, rows: Rows) -> Rows:
    """Replace a column's value ids by their labels. An outer join would read every label."""
    sql = "SELECT value_id, label FROM _values WHERE task_id = :task AND value_id IN :values"
    given = [row for own in rows.values() for row in own if row[column] is not None]
    if given:
        texts = dict(map(tuple, session.rows(sql, task=task.id, values=[r[column] for r in given])))
        for row in given:
            row[column] = texts[row[column]]
    return rows
