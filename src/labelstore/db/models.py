"""What models learn from, and the trainings, predictions and comparisons that come of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from labelstore.db.schema import models
from labelstore.db.session import Session
from labelstore.db.tasks import Task, apply_settings


@dataclass(frozen=True)
class Training:
    version: int
    """The id of the run that made it."""
    scheme_id: int
    model: str
    """The value of the setting `model`."""
    main: str
    promoted: bool
    verdict: str | None
    """Why it was not promoted, or that it was in spite of being worse."""


@dataclass(frozen=True)
class WeightFile:
    """A file in a training's folder. Store format 0001 recorded no hash or size."""

    name: str
    hash: str | None = None
    size: int | None = None
    lost: bool = False
    """Whether a repair has recorded the file as lost."""


@dataclass(frozen=True)
class KeptTraining:
    task_id: int
    task: str
    version: int


@dataclass(frozen=True)
class StoredPredictions:
    labels: pa.Table
    """item_id, value_id, confidence, entropy, out_of_fold"""
    probabilities: pa.Table
    """item_id, value_id, probability"""
    details: pa.Table
    """item_id, name, text, value"""


def items(session: Session, task: Task) -> pa.Table:
    """Each item's name, split and consensus."""
    return session.arrow(
        """SELECT i.item_id, i.name, c.value_id, c.confidence, c.agreement,
            coalesce(c.is_tie, false) AS is_tie,
            CASE s.split WHEN 'train' THEN 0 WHEN 'val' THEN 1 WHEN 'test' THEN 2 END AS split
        FROM _items i
        LEFT JOIN _consensus c ON c.task_id = i.task_id AND c.item_id = i.item_id
        LEFT JOIN _current_splits s ON s.task_id = i.task_id AND s.item_id = i.item_id
        WHERE i.task_id = :task AND NOT i.retired""",
        task=task.id,
    )


def examples(session: Session, task: Task, under: Task) -> pa.Table:
    """The rows of `train`, `val` and `test` under the settings of `under`.

    The columns are item_id, value_id, weight, and split as an index.
    """
    with _views_under(session, task, under):
        return session.arrow(
            """SELECT item_id, value_id, weight,
                CASE split WHEN 'train' THEN 0 WHEN 'val' THEN 1 ELSE 2 END AS split
            FROM _examples WHERE task_id = :task""",
            task=task.id,
        )


@contextmanager
def _views_under(session: Session, task: Task, under: Task) -> Iterator[None]:
    """Make the views follow other settings of the task, for this block of this transaction only.

    The views read the settings from `_tasks`, so that row is changed and changed back. No other
    session can see it: nothing commits in between, and an error rolls the transaction back.
    """
    apply_settings(session, under)
    yield
    apply_settings(session, task)


def current(session: Session, task: Task) -> Training | None:
    """The training whose predictions the views show."""
    rows = session.dicts(
        """SELECT run_id AS version, scheme_id, model, main, promoted, verdict FROM _trainings
        WHERE task_id = :task AND promoted ORDER BY run_id DESC LIMIT 1""",
        task=task.id,
    )
    return Training(**rows[0]) if rows else None


def names(session: Session, training: Training) -> list[str]:
    sql = "SELECT DISTINCT model FROM _predictions WHERE run_id = :run"
    return sorted(row.model for row in session.rows(sql, run=training.version))


def predictions(
    session: Session, training: Training, model: str, with_probabilities: bool
) -> StoredPredictions:
    def of_model(columns: str, table: str, wanted: bool = True) -> pa.Table:
        sql = f"SELECT {columns} FROM {table} WHERE :wanted AND run_id = :run AND model = :model"
        return session.arrow(sql, run=training.version, model=model, wanted=wanted)

    return StoredPredictions(
        of_model("item_id, value_id, confidence, entropy, out_of_fold", "_predictions"),
        of_model("item_id, value_id, probability", "_probabilities", with_probabilities),
        of_model("item_id, name, text, value", "_prediction_details"),
    )


def add_training(session: Session, task: Task, training: Training, metrics: pa.Table) -> None:
    row = dict(vars(training))
    session.insert(
        models.trainings, task_id=task.id, run_id=row.pop("version"), pruned=False, **row
    )
    session.append(models.metrics, metrics, task_id=task.id, run_id=training.version)


def put_weight_file(session: Session, task_id: int, version: int, file: WeightFile) -> None:
    session.delete(models.weight_files, task_id=task_id, run_id=version, name=file.name)
    session.insert(models.weight_files, task_id=task_id, run_id=version, **vars(file))


def weight_files(session: Session) -> dict[KeptTraining, list[WeightFile]]:
    """Every task's unpruned trainings, with their recorded files."""
    found: dict[KeptTraining, list[WeightFile]] = {}
    for row in session.rows(
        """SELECT task_id, t.name AS task, run_id, f.name, f.hash, f.size, f.lost
        FROM _trainings JOIN _tasks t USING (task_id)
        LEFT JOIN _weight_files f USING (task_id, run_id)
        WHERE NOT pruned ORDER BY run_id, f.name"""
    ):
        recorded = found.setdefault(KeptTraining(*row[:3]), [])
        if row.name is not None:
            recorded.append(WeightFile(*row[3:]))
    return found


def owners_of_weights(session: Session) -> set[tuple[int, int]]:
    """The task and run of each unpruned training, and of each run that may yet become one."""
    rows = session.rows(
        """SELECT task_id, run_id FROM _trainings WHERE NOT pruned
        UNION SELECT task_id, run_id FROM _runs WHERE outcome = 'running'"""
    )
    return {(row.task_id, row.run_id) for row in rows}


def add_predictions(
    session: Session, task: Task, version: int, model: str, stored: StoredPredictions
) -> None:
    constants = {"task_id": task.id, "run_id": version, "model": model}
    session.append(models.predictions, stored.labels, **constants)
    session.append(models.probabilities, stored.probabilities, **constants)
    session.append(models.prediction_details, stored.details, **constants)


def retire(session: Session, task: Task, verdict: str) -> None:
    """Leave the task with no current training."""
    sql = "UPDATE _trainings SET promoted = false, verdict = :verdict WHERE task_id = :task"
    session.execute(f"{sql} AND promoted", task=task.id, verdict=verdict)


def replace_duplicates(session: Session, task: Task, pairs: pa.Table) -> None:
    session.replace(models.near_duplicates, pairs, task_id=task.id)


def prune(session: Session, task: Task, keep: int) -> None:
    """Delete the predictions of all but the last `keep` trainings and the current one.

    Probabilities and details are kept only for the current one, as no view shows the others'.
    """
    training = current(session, task)
    in_use = [training.version if training else 0]
    kept = unpruned(session, task)[:keep] + in_use
    others = "WHERE task_id = :task AND run_id NOT IN :kept"
    session.execute(f"UPDATE _trainings SET pruned = true {others}", task=task.id, kept=kept)
    for table in ("_predictions", "_weight_files"):
        session.execute(f"DELETE FROM {table} {others}", task=task.id, kept=kept)
    for table in ("_probabilities", "_prediction_details"):
        session.execute(f"DELETE FROM {table} {others}", task=task.id, kept=in_use)


def unpruned(session: Session, task: Task) -> list[int]:
    """Versions, newest first."""
    sql = "SELECT run_id FROM _trainings WHERE task_id = :task AND NOT pruned ORDER BY run_id DESC"
    return [row.run_id for row in session.rows(sql, task=task.id)]


def add_trials(session: Session, task: Task, run: int, trials: pa.Table) -> None:
    session.append(models.trials, trials, task_id=task.id, run_id=run)


def comparison(session: Session, run: int) -> list[dict[str, Any]]:
    return session.dicts(
        """SELECT * FROM comparisons WHERE run = :run
        ORDER BY position, reference, split = 'test', split = 'val', metric""",
        run=run,
    )
