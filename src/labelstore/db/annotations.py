"""Appending and retracting annotations, and working out which of them do not count."""

from collections import Counter

import numpy as np
import pyarrow as pa

from labelstore.arrays import table, to_arrow, to_numpy
from labelstore.db import events, same_answers
from labelstore.db.events import Event
from labelstore.db.schema import records
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.errors import InputError
from labelstore.records import Codes


def any_stored(session: Session, task: Task) -> bool:
    return bool(session.rows("SELECT 1 FROM _batches WHERE task_id = :task LIMIT 1", task=task.id))


def any_undone(session: Session, task: Task) -> bool:
    sql = "SELECT 1 FROM _batches WHERE task_id = :task AND undone_in IS NOT NULL LIMIT 1"
    return bool(session.rows(sql, task=task.id))


def files(session: Session, task: Task) -> set[str]:
    """The names of the files that were imported into the task."""
    sql = "SELECT file FROM batches WHERE task = :task"
    return {row.file for row in session.rows(sql, task=task.name)}


def identical_batch(session: Session, task: Task, digest: str) -> int | None:
    """The last batch, not undone, that was made of the very same rows."""
    batch: int | None = session.one(
        """SELECT max(batch_id) FROM _batches
        WHERE task_id = :task AND digest = :digest AND undone_in IS NULL""",
        task=task.id,
        digest=digest,
    )
    return batch


def of_items(session: Session, task: Task, item_ids: Codes) -> pa.Table:
    """These items' annotations that are not undone. `stands` is false for an excluded one."""
    session.stage("_wanted", table(item_id=item_ids))
    return session.arrow(
        """SELECT a.item_id, annotator_id, value_id, made_at, platform_id, machine, rejected,
               x.annotation_id IS NULL AS stands
        FROM _annotations a
        JOIN _batches b ON b.batch_id = a.batch_id AND undone_in IS NULL
        LEFT JOIN _exclusions x ON x.annotation_id = a.annotation_id
        WHERE a.task_id = :task AND a.item_id IN (SELECT item_id FROM _wanted)""",
        task=task.id,
    )


def add_batch(
    session: Session, task: Task, kind: Event, source: str, **columns: str | int | None
) -> int:
    batch: int = session.one("SELECT coalesce(max(batch_id), 0) + 1 FROM _batches")
    revision = events.record(session, task, kind, source)
    session.insert(records.batches, task_id=task.id, batch_id=batch, revision=revision, **columns)
    return batch


def append(session: Session, task: Task, batch: int, rows: pa.Table) -> None:
    """`rows` has columns of `_annotations`. The caller then updates the exclusions."""
    first = session.one("SELECT coalesce(max(annotation_id), 0) + 1 FROM _annotations")
    rows = rows.append_column("annotation_id", to_arrow(np.arange(first, first + len(rows))))
    session.append(records.annotations, rows, task_id=task.id, batch_id=batch)
    same_answers.add_for_batch(session, task, batch)


def update_exclusions(session: Session, task: Task, item_ids: Codes) -> None:
    """Work out again which annotations of these items do not count, and why."""
    if not len(item_ids):
        return
    session.stage("_to_check", table(item_id=item_ids))
    to_check = "task_id = :task AND item_id IN (SELECT item_id FROM _to_check)"
    session.execute(f"DELETE FROM _exclusions WHERE {to_check}", task=task.id)
    # Times order a group only if each of its rows has one. Otherwise the order of import does.
    session.execute(
        f"""INSERT INTO _exclusions (task_id, item_id, annotation_id, reason)
        WITH stored AS (
            SELECT a.*, undone_in IS NOT NULL AS undone
            FROM (SELECT * FROM _annotations WHERE {to_check}) AS a
            JOIN _batches b ON b.batch_id = a.batch_id
        ), records AS (
            SELECT *,
                CASE WHEN count(made_at) OVER record = count(*) OVER record
                     THEN made_at END AS edit,
                max(CASE WHEN rejected IS NOT NULL THEN batch_id END) OVER copies AS rejected_in
            FROM stored
            WINDOW record AS (PARTITION BY item_id, undone, annotator_id, machine, platform_id),
                   copies AS (PARTITION BY item_id, undone, annotator_id, machine, platform_id,
                              value_id, made_at)
        ), judged AS (
            SELECT task_id, item_id, annotation_id, annotator_id, machine, made_at, CASE
                WHEN undone THEN 'undone'
                WHEN rejected IS NOT NULL THEN rejected
                WHEN value_id IS NULL THEN 'blank'
                WHEN platform_id IS NULL THEN CASE
                    WHEN rejected_in > batch_id
                        AND (annotator_id IS NOT NULL OR made_at IS NOT NULL)
                    THEN 'retracted' END
                WHEN first_value(rejected) OVER versions IS NOT NULL THEN 'retracted'
                WHEN row_number() OVER versions > 1 THEN 'replaced'
            END AS reason
            FROM records
            WINDOW versions AS (
                PARTITION BY item_id, undone, annotator_id, machine, platform_id
                ORDER BY edit DESC, rejected IS NULL, annotation_id DESC
            )
        ), timed AS (
            SELECT *,
                CASE WHEN count(made_at) OVER person = count(*) OVER person THEN made_at END AS said
            FROM judged
            WINDOW person AS (PARTITION BY item_id, annotator_id, machine, reason)
        ), ranked AS (
            SELECT *, row_number() OVER (
                PARTITION BY item_id, annotator_id, machine, reason
                ORDER BY said DESC, annotation_id DESC
            ) AS age
            FROM timed
        )
        SELECT task_id, item_id, annotation_id, coalesce(reason, 'replaced') FROM ranked
        WHERE reason IS NOT NULL OR annotator_id IS NOT NULL AND age > 1""",
        task=task.id,
    )


def exclusions(session: Session, task: Task) -> Counter[str]:
    """How many of the task's annotations do not count, by reason."""
    sql = "SELECT reason, count(*) AS n FROM _exclusions WHERE task_id = :task GROUP BY reason"
    return Counter(dict(sorted((row.reason, row.n) for row in session.rows(sql, task=task.id))))


def task_of_batch(session: Session, batch: int) -> str:
    rows = session.rows("SELECT task, undone FROM batches WHERE batch = :batch", batch=batch)
    if not rows:
        raise InputError(f"There is no batch {batch}. The view `batches` lists them.")
    if rows[0].undone:
        raise InputError(
            f"Batch {batch} is undone already. To have it back, import its file again."
        )
    return str(rows[0].task)


def undo(session: Session, task: Task, batch: int) -> int:
    """Retract a batch's votes and gold. Returns the new revision."""
    revision = events.record(session, task, Event.UNDO, f"batch {batch}")
    session.execute(
        "UPDATE _batches SET undone_in = :revision WHERE batch_id = :batch",
        revision=revision,
        batch=batch,
    )
    named = session.arrow(
        """SELECT item_id FROM _annotations WHERE batch_id = :batch
        UNION SELECT item_id FROM _gold WHERE batch_id = :batch""",
        batch=batch,
    )
    update_exclusions(session, task, to_numpy(named["item_id"]))
    session.execute(
        """UPDATE _items SET retired = true
        WHERE task_id = :task AND item_id IN (
            SELECT item_id FROM _items WHERE task_id = :task AND NOT attached AND NOT retired
            EXCEPT SELECT item_id FROM _annotations JOIN _batches USING (task_id, batch_id)
            WHERE task_id = :task AND undone_in IS NULL
            EXCEPT SELECT item_id FROM _current_gold WHERE task_id = :task
            EXCEPT SELECT item_id FROM _current_decisions WHERE task_id = :task
        )""",
        task=task.id,
    )
    # Their content goes too, since a corrected file may use these names for other items.
    session.execute(
        """DELETE FROM _attachments WHERE task_id = :task
        AND item_id IN (SELECT item_id FROM _items WHERE task_id = :task AND retired)""",
        task=task.id,
    )
    return revision


def leaning_on(session: Session, task: Task, batch: int) -> list[str]:
    """The later files that had rows skipped as old, which may have been this batch's."""
    sql = """SELECT file FROM batches
        WHERE task = :task AND batch > :batch AND n_old > 0 AND NOT undone"""
    return [row.file for row in session.rows(f"{sql} ORDER BY batch", task=task.name, batch=batch)]
