"""A task in figures: its labels, its annotators, and what changed of late."""

from typing import Any, Literal

import pyarrow as pa

from labelstore.db.session import Session
from labelstore.db.tasks import Task

Row = dict[str, Any]
AnnotatorOrder = Literal["spam", "votes", "agreement", "name"]

_ORDERS: dict[AnnotatorOrder, str] = {
    "spam": "banned DESC, spam_score DESC NULLS LAST, n_votes DESC",
    "votes": "n_votes DESC",
    "agreement": "agreement_low DESC NULLS LAST",
    "name": "lower(annotator)",
}
_COMMONEST = 10


def quality(session: Session, task: Task) -> Row:
    return session.dicts("SELECT * FROM task_quality WHERE task = :task", task=task.name)[0]


def label_counts(session: Session, task: Task) -> tuple[list[Row], pa.Table]:
    """How many items have each source of label and tenth of agreement; and each class or set."""
    session.stage_query(
        "_counted",
        """SELECT CASE WHEN :has_classes THEN value_id END AS value_id, is_tie,
            CASE WHEN removed THEN 'removed' ELSE coalesce(label_source, 'none') END AS source,
            CASE WHEN agreement >= 0.9 THEN 9
                 ELSE CAST(floor(agreement * 10 + 1e-6) AS integer) END AS tenth,
            count(*) AS n_items
        FROM _labels WHERE task_id = :task GROUP BY 1, 2, 3, 4""",
        task=task.id,
        has_classes=task.kind.has_classes,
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
    session: Session, task: Task, order: AnnotatorOrder, limit: int, offset: int, containing: str
) -> list[Row]:
    """Rows of `annotator_quality`, each with `n_found`: how many there are on all pages."""
    return session.dicts(
        f"""SELECT *, count(*) OVER () AS n_found FROM annotator_quality
        WHERE task = :task AND strpos(lower(annotator), lower(:containing)) > 0
        ORDER BY {_ORDERS[order]}, annotator LIMIT :limit OFFSET :offset""",
        task=task.name,
        containing=containing,
        limit=limit,
        offset=offset,
    )


def of_annotator(
    session: Session,
    task: Task,
    annotator: str,
    view: Literal["annotator_quality", "annotator_confusion"],
) -> list[Row]:
    sql = f"SELECT * FROM {view} WHERE task = :task AND annotator = :annotator"
    return session.dicts(sql, task=task.name, annotator=annotator)


def copies_of(session: Session, task: Task, annotator: str) -> list[str]:
    """Those who count as one with the annotator."""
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
    """From each item's label at that revision to its label now, leaving out what came back."""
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
    """The `model` that speaks for the rest and its `run`; nothing if none is trained."""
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
