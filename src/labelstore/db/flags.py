"""Assessments, and flags that keep their identity from run to run."""

import pyarrow as pa

from labelstore.db.schema import quality
from labelstore.db.session import Session
from labelstore.db.tasks import Task

_EVENT_COLUMNS = "task_id, run_id, item_id, event, reason, score, suggestion_id"
_NOT_PINNED = "NOT EXISTS (SELECT 1 FROM _pinned_items WHERE pinned_id = item_id)"


def replace_assessments(session: Session, task: Task, rows: pa.Table) -> None:
    session.replace(quality.assessments, rows, task_id=task.id)


def update(session: Session, task: Task, run: int, found: pa.Table) -> None:
    """Raise the flags in `found` (item_id, reason, score, suggestion_id), and clear the others.

    The flag of an item with gold or a decision is left as it is, in case that is undone.
    """
    values = {"task": task.id, "run": run}
    session.stage("_found", found)
    session.stage_query(
        "_pinned_items",
        "SELECT item_id AS pinned_id FROM _labels WHERE task_id = :task AND pinned",
        task=task.id,
    )
    session.stage_query("_before", "SELECT * FROM _flags WHERE task_id = :task", task=task.id)
    session.stage_query(
        "_after",
        f"""SELECT item_id, n.reason IS NOT NULL AS raised,
            coalesce(n.reason, b.reason) AS reason, coalesce(n.score, b.score) AS score,
            CASE WHEN n.reason IS NULL THEN b.suggestion_id ELSE n.suggestion_id END
                AS suggestion_id,
            coalesce(b.first_run_id, :run) AS first_run_id,
            CASE WHEN b.raised IS NULL THEN 'opened'
                 WHEN n.reason IS NULL THEN CASE WHEN b.raised THEN 'cleared' END
                 WHEN NOT b.raised THEN 'reopened'
                 WHEN n.reason <> b.reason OR n.suggestion_id IS DISTINCT FROM b.suggestion_id
                 THEN 'changed' END AS event
        FROM _found n FULL JOIN _before b USING (item_id)
        WHERE {_NOT_PINNED}""",
        run=run,
    )
    session.execute(f"DELETE FROM _flags WHERE task_id = :task AND {_NOT_PINNED}", task=task.id)
    session.execute(
        """INSERT INTO _flags (task_id, item_id, reason, score, suggestion_id, raised, first_run_id)
        SELECT :task, item_id, reason, score, suggestion_id, raised, first_run_id FROM _after""",
        task=task.id,
    )
    session.execute(
        f"""INSERT INTO _flag_events ({_EVENT_COLUMNS})
        SELECT :task, :run, item_id, event, reason, score, suggestion_id FROM _after
        WHERE event IS NOT NULL""",
        **values,
    )
    _record_disputes(session, task, run)


def _record_disputes(session: Session, task: Task, run: int) -> None:
    """Record an event for each newly disputed decision, and a flag that stays after the dispute."""
    session.stage_query(
        "_disputed",
        """SELECT * FROM _disputes d WHERE task_id = :task AND NOT EXISTS (
            SELECT 1 FROM _flag_events e JOIN _runs r ON r.run_id = e.run_id
            WHERE e.task_id = d.task_id AND e.item_id = d.item_id AND e.reason = 'disputed'
              AND r.labels_revision >= d.revision
        )""",
        task=task.id,
    )
    session.execute(
        f"""INSERT INTO _flag_events ({_EVENT_COLUMNS})
        SELECT task_id, :run, item_id,
            CASE WHEN item_id IN (SELECT item_id FROM _before) THEN 'reopened' ELSE 'opened' END,
            'disputed', score, suggestion_id
        FROM _disputed""",
        run=run,
    )
    session.execute(
        """INSERT INTO _flags (task_id, item_id, reason, score, suggestion_id, raised, first_run_id)
        SELECT task_id, item_id, 'disputed', score, suggestion_id, false, :run FROM _disputed
        WHERE item_id NOT IN (SELECT item_id FROM _before)""",
        run=run,
    )


def counts(session: Session, task: Task) -> list[tuple[str, str, int]]:
    """The rows of `flags` by state and reason."""
    rows = session.rows(
        "SELECT state, reason, count(*) FROM _flag_states WHERE task_id = :task GROUP BY 1, 2",
        task=task.id,
    )
    return sorted(map(tuple, rows))


def events_of(session: Session, run: int) -> dict[str, int]:
    sql = "SELECT event, count(*) FROM _flag_events WHERE run_id = :run GROUP BY event"
    return dict(map(tuple, session.rows(sql, run=run)))
