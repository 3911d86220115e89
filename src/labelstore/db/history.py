"""The history of labels: a row whenever one changes, and none otherwise.

What a person sets or takes back is recorded exactly. A new consensus is recorded only once it is
no longer the same answer as the last recorded label, so small shifts add up until they matter.
"""

from labelstore.db import same_answers
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.records import Codes

_CHANGES = """
    SELECT item_id, before.new_label AS old_label, latest.label AS new_label,
           latest.pinned, before.revision AS recorded_in
    FROM (
        SELECT l.item_id, l.pinned, v.label FROM _labels l
        JOIN _values v ON v.task_id = l.task_id AND v.value_id = l.value_id
        WHERE l.task_id = :task {items}
    ) AS latest
    FULL JOIN (
        SELECT item_id, new_label, revision FROM (
            SELECT item_id, new_label, revision,
                   row_number() OVER (PARTITION BY item_id ORDER BY revision DESC) AS age
            FROM _label_history WHERE task_id = :task {items}
        ) AS recorded WHERE age = 1
    ) AS before USING (item_id)
    WHERE before.new_label IS DISTINCT FROM latest.label
"""
_INSERT = """INSERT INTO _label_history
    (task_id, revision, run_id, item_id, old_label, new_label, cause)"""


def record(
    session: Session,
    task: Task,
    revision: int,
    cause: str,
    item_ids: Codes | None = None,
    run_id: int | None = None,
) -> int:
    """Record each label that has changed since it was last recorded. Returns how many had.

    `item_ids` are items that a person has just decided on. Without them, all items are compared.
    """
    if item_ids is None and not same_answers.is_exact(task):
        _stage_changes(session, task)
        changes = "_changed"
    else:
        items = "" if item_ids is None else "AND item_id IN :items"
        changes = f"({_CHANGES.format(items=items)}) AS changes"
    session.execute(
        f"""{_INSERT}
        SELECT :task, :revision, :run, item_id, old_label, new_label, :cause FROM {changes}""",
        task=task.id,
        revision=revision,
        run=run_id,
        cause=str(cause),
        items=item_ids,
    )
    return _count(session, revision)


def record_consensus(
    session: Session, task: Task, revision: int, run_id: int, between: range, otherwise: str
) -> int:
    """As `record`. A change's cause is the events in `between` that touched the item's votes."""
    _stage_changes(session, task)
    session.execute(
        f"""{_INSERT}
        WITH touched AS (
            SELECT * FROM _annotations
            WHERE task_id = :task AND item_id IN (SELECT item_id FROM _changed)
        ), touches AS (
            SELECT item_id, revision FROM touched JOIN _batches USING (task_id, batch_id)
            UNION SELECT item_id, undone_in FROM touched JOIN _batches USING (task_id, batch_id)
            UNION SELECT item_id, undone_in FROM _gold JOIN _batches USING (task_id, batch_id)
                WHERE task_id = :task
            UNION SELECT item_id, revision FROM touched JOIN _bans USING (task_id, annotator_id)
            UNION SELECT item_id, edited_in FROM touched JOIN _values USING (task_id, value_id)
        ), causes AS (
            SELECT item_id, string_agg(DISTINCT kind, ' and ' ORDER BY kind) AS cause
            FROM touches JOIN _events USING (revision)
            WHERE revision >= :first AND revision < :beyond GROUP BY item_id
        )
        SELECT :task, :revision, :run, item_id, old_label, new_label, coalesce(cause, :otherwise)
        FROM _changed LEFT JOIN causes USING (item_id)""",
        task=task.id,
        revision=revision,
        run=run_id,
        first=between.start,
        beyond=between.stop,
        otherwise=otherwise,
    )
    return _count(session, revision)


def latest(session: Session) -> int:
    revision: int = session.one("SELECT coalesce(max(revision), 0) FROM _label_history")
    return revision


def n_changed_since(session: Session, task: Task, revision: int) -> int:
    """How many items had their label changed after this revision."""
    count: int = session.one(
        """SELECT count(DISTINCT item_id) FROM _label_history
        WHERE task_id = :task AND revision > :revision AND old_label IS NOT NULL""",
        task=task.id,
        revision=revision,
    )
    return count


def _stage_changes(session: Session, task: Task) -> None:
    """Put the changes that are to be recorded into the temporary table `_changed`."""
    session.stage_query("_changed", _CHANGES.format(items=""), task=task.id)
    if same_answers.is_exact(task):
        return
    by_consensus = session.arrow(
        """SELECT item_id, old_label AS label, new_label AS other_label FROM _changed c
        WHERE old_label IS NOT NULL AND NOT pinned AND NOT EXISTS (
            SELECT 1 FROM _gold g JOIN _batches USING (task_id, batch_id)
            WHERE task_id = :task AND g.item_id = c.item_id AND undone_in > c.recorded_in
        )""",
        task=task.id,
    )
    session.stage("_shifted", same_answers.among(task, by_consensus).select(["item_id"]))
    session.execute("DELETE FROM _changed WHERE item_id IN (SELECT item_id FROM _shifted)")


def _count(session: Session, revision: int) -> int:
    """An item's first label is in the history, but does not count as a change."""
    count: int = session.one(
        "SELECT count(old_label) FROM _label_history WHERE revision = :revision", revision=revision
    )
    return count
