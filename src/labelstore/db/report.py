"""What only the report shows: how models err, and the last comparison."""

from labelstore.db.overview import Row
from labelstore.db.session import Session
from labelstore.db.tasks import Task


def accuracy_by_entropy(session: Session, task: Task) -> list[Row]:
    """Out-of-fold predictions of every split together."""
    return session.dicts(
        """SELECT model, entropy_from, entropy_to,
            CAST(sum(n_right) AS bigint) AS n_right, CAST(sum(n_wrong) AS bigint) AS n_wrong
        FROM accuracy_by_entropy WHERE task = :task AND entropy_from IS NOT NULL
        GROUP BY 1, 2, 3 ORDER BY 1, 2""",
        task=task.name,
    )


def entropy_by_votes(session: Session, task: Task, model: str) -> list[Row]:
    return session.dicts(
        """SELECT n_votes, is_right, CAST(sum(n_items) AS bigint) AS n_items,
            sum(mean_entropy * n_items) / sum(n_items) AS mean_entropy
        FROM entropy_by_votes WHERE task = :task AND model = :model AND mean_entropy IS NOT NULL
        GROUP BY 1, 2 ORDER BY 1, 2""",
        task=task.name,
        model=model,
    )


def class_performance(session: Session, task: Task, model: str) -> list[Row]:
    """Scores on `test`, the largest class first. `size` counts a class's items in all splits."""
    return session.dicts(
        """SELECT * FROM (
            SELECT class, split, "precision", recall, n_items,
                CAST(sum(n_items) OVER (PARTITION BY class) AS bigint) AS size
            FROM class_performance
            WHERE task = :task AND model = :model AND reference = 'consensus'
        ) AS scored WHERE split = 'test' AND n_items > 0 ORDER BY size DESC, class""",
        task=task.name,
        model=model,
    )


def two_models(session: Session, task: Task) -> list[Row]:
    """How often the models with the two losses are right together, in each split."""
    return session.dicts(
        """SELECT * FROM model_agreement
        WHERE task = :task AND model = 'cxe' AND other_model = 'kld'""",
        task=task.name,
    )


def last_comparison(session: Session, task: Task) -> list[Row]:
    return session.dicts(
        """SELECT * FROM comparisons
        WHERE run = (SELECT max(run_id) FROM _trials WHERE task_id = :task) AND split = 'test'
        ORDER BY position, reference DESC, metric""",
        task=task.id,
    )
