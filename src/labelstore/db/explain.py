"""All that the store knows of one item."""

from dataclasses import dataclass
from functools import partial

from labelstore.db import names
from labelstore.db.overview import Row
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.kernels.coding import tidy

_ORDERS = {
    "annotations": "counted DESC, weight DESC NULLS LAST, batch, file_row",
    "nda": "votes DESC, label",
    "predictions": "model = 'ensemble' DESC, model",
    "decisions": "revision",
    "label_changes": "revision",
}
_WEIGHED = """(SELECT a.*, weight FROM annotations a LEFT JOIN (
    SELECT name, weight FROM _annotators JOIN _annotator_weights USING (task_id, annotator_id)
    JOIN (SELECT task_id FROM _tasks WHERE name = :task) AS t USING (task_id)
) AS w ON w.name = a.annotator) AS weighed"""


@dataclass(frozen=True)
class Explanation:
    """Each part holds the item's rows of the view that it is named after."""

    quality: Row
    annotations: list[Row]
    """With each annotator's `weight`."""
    nda: list[Row]
    predictions: list[Row]
    flag: Row | None
    decisions: list[Row]
    label_changes: list[Row]


def read(session: Session, task: Task, item: str) -> Explanation:
    names.item_id(session, task, item)
    part = partial(rows_of, session, task, item)
    return Explanation(
        quality=part("item_quality")[0],
        annotations=part("annotations"),
        nda=part("nda"),
        predictions=part("predictions"),
        flag=next(iter(part("flags")), None),
        decisions=part("decisions"),
        label_changes=part("label_changes"),
    )


def rows_of(
    session: Session, task: Task, item: str, view: str, limit: int | None = None
) -> list[Row]:
    source = _WEIGHED if view == "annotations" else view
    return session.dicts(
        f"""SELECT * FROM {source} WHERE task = :task AND item = :item
        ORDER BY {_ORDERS.get(view, "item")} LIMIT :limit""",
        task=task.name,
        item=tidy(item),
        limit=limit,
    )
