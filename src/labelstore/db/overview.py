"""A task in figures: its labels, its annotators, and recent changes."""

from typing import Any, Literal

import pyarrow as pa
import sqlalchemy as sa

from labelstore.db.session import Session
from labelstore.db.tasks import Task

Row = dict[str, Any]
AnnotatorOrder = Literal["spam", "votes", "agreement", "name"]

_ORDERS: dict[AnnotatorOrder, list[sa.ColumnElement[Any]]] = {
    "spam": [
        sa.column("banned").desc(),
        sa.column("spam_score").desc().nulls_last(),
        sa.column("n_votes").desc(),
    ],
    "votes": [sa.column("n_votes").desc()],
    "agreement": [sa.column("agreement_low").desc().nulls_last()],
    "name": [sa.func.lower(sa.column("annotator"))],
}
_COMMONEST = 10


def quality(session: Session, task: Task) -> Row:
    return session.dicts("SELECT * FROM task_quality WHERE task = :task", task=task.name)[0]


def label_counts(session: Session, task: Task, *, each_label: bool) -> tuple[list[Row], pa.Table]:
    """Counts of items by source of label and tenth of agreement, and if asked, by label."""
    session.stage_query(
        "_counted",
        """SELECT CASE WHEN :each_label THEN value_id END AS value_id, is_tie,
            CASE WHEN removed THEN 'removed' ELSE coalesce(label_source, 'none') END AS source,
            CASE WHEN agreement >= 0.9 THEN 9
                 ELSE CAST(floor(agreement * 10 + 1e-6) AS integer) END AS tenth,
            count(*) AS n_items
        FROM _labels WHERE task_id = :task GROUP BY 1, 2, 3, 4""",
        task=task.id,
        each_label=each_label,
    )
    total = "CAST(sum(n_items) AS bigint) AS n_items"
    by_source = f"SELECT is_tie, source, tenth, {total} FROM _counted GROUP BY 1, 2, 3"
    by_label = f"""SELECT label, {total} FROM _counted JOIN _values USING (value_id)
        WHERE task_id = :task GROUP BY label"""
    return session.dicts(by_source), session.arrow(by_label, task=task.id)


def split_sizes(session: Session, task: Task) -> dict[str, int]:
    rows = session.rows(
        """SELECT split, count(*) FROM _current_splits WHERE task_id = :task
        AND item_id NOT IN (SELECT item_id FROM _items WHERE task_id = :task AND retired)
        GROUP BY split""",
        task=task.id,
    )
    return dict(map(tuple, rows))


def annotators(
    session: Session,
    task: Task,
    order: AnnotatorOrder,
    limit: int,
    offset: int = 0,
    containing: str = "",
) -> list[Row]:
    """Rows of `annotator_quality`, each with `n_found`: how many there are on all pages."""
    name = sa.column("annotator", sa.String)
    query = _rows_of("annotator_quality", task).add_columns(sa.func.count().over().label("n_found"))
    if containing:
        query = query.where(sa.func.strpos(sa.func.lower(name), sa.func.lower(containing)) > 0)
    return session.dicts(query.order_by(*_ORDERS[order], name).limit(limit).offset(offset))


def of_annotator(
    session: Session,
    task: Task,
    annotator: str,
    view: Literal["annotator_quality", "annotator_confusion"],
) -> list[Row]:
    return session.dicts(_rows_of(view, task).where(sa.column("annotator") == annotator))


def _rows_of(view: str, task: Task) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(sa.text("*")).select_from(sa.table(view)).where(sa.column("task") == task.name)


def copies_of(session: Session, task: Task, annotator: str) -> list[str]:
    """The annotators who count as one voter with this one."""
    rows = session.rows(
        """SELECT other_annotator FROM annotator_pairs
        WHERE task = :task AND annotator = :annotator AND counted_as_one""",
        task=task.name,
        annotator=annotator,
    )
    return sorted(name for (name,) in rows)


def last_runs(session: Session, task: Task, step: str) -> list[Row]:
    """The step's last success and the one before it."""
    return session.dicts(
        """SELECT run_id, finished_at, labels_revision, summary FROM _runs
        WHERE task_id = :task AND step = :step AND outcome = 'succeeded'
        ORDER BY run_id DESC LIMIT 2""",
        task=task.id,
        step=step,
    )


def changes_by_cause(session: Session, task: Task, since: int) -> dict[str, int]:
    rows = session.rows(
        """SELECT cause, count(*) FROM _label_history
        WHERE task_id = :task AND revision > :since AND old_label IS NOT NULL
        GROUP BY cause ORDER BY 2 DESC, cause""",
        task=task.id,
        since=since,
    )
    return dict(map(tuple, rows))


def commonest_changes(session: Session, task: Task, since: int) -> list[Row]:
    """The commonest pairs of an item's label at that revision and its other label now."""
    return session.dicts(
        """SELECT old_label, new_label, count(*) AS n_items,
            CAST(sum(count(*)) OVER () AS bigint) AS n_changed
        FROM (
            SELECT DISTINCT item_id, first_value(old_label) OVER item AS old_label,
                last_value(new_label) OVER item AS new_label
            FROM _label_history WHERE task_id = :task AND revision > :since
            WINDOW item AS (PARTITION BY item_id ORDER BY revision
                            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ) AS changed
        WHERE old_label IS NOT NULL AND old_label IS DISTINCT FROM new_label
        GROUP BY old_label, new_label ORDER BY 3 DESC, old_label, new_label LIMIT :limit""",
        task=task.id,
        since=since,
        limit=_COMMONEST,
    )


def main_model(session: Session, task: Task) -> Row:
    """The main `model` and its `run`, or an empty row if no model is trained."""
    rows = session.dicts(
        """SELECT main AS model, run_id AS run
        FROM _trainings JOIN _current_trainings USING (task_id, run_id) WHERE task_id = :task""",
        task=task.id,
    )
    return rows[0] if rows else {}


def model_totals(session: Session, task: Task) -> list[Row]:
    return session.dicts(
        """SELECT model, split, reference, metric, value FROM model_metrics
        WHERE task = :task AND class IS NULL AND split <> 'train'
        ORDER BY reference DESC, split, model""",
        task=task.name,
    )
