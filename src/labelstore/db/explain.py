"""All that the store knows of one item."""

from dataclasses import dataclass

from labelstore.db import names
from labelstore.db.overview import Row
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.kernels.coding import tidy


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


def read(session: Session, task: Task, item: str, most: int | None = None) -> Explanation:
    """With `most`, only so many of the annotations and of the NDA's rows."""
    names.item_id(session, task, item)

    def rows_of(view: str, order: str, limit: int | None = None) -> list[Row]:
        sql = f"""SELECT * FROM {view} WHERE task = :task AND item = :item
            ORDER BY {order} LIMIT :limit"""
        return session.dicts(sql, task=task.name, item=tidy(item), limit=limit)

    weighed = """(SELECT a.*, weight FROM annotations a LEFT JOIN (
        SELECT name, weight FROM _annotators JOIN _annotator_weights USING (task_id, annotator_id)
        JOIN (SELECT task_id FROM _tasks WHERE name = :task) AS t USING (task_id)
    ) AS w ON w.name = a.annotator) AS weighed"""
    return Explanation(
        quality=rows_of("item_quality", "item")[0],
        annotations=rows_of(weighed, "counted DESC, weight DESC NULLS LAST, batch, file_row", most),
        nda=rows_of("nda", "votes DESC, label", most),
        predictions=rows_of("predictions", "model = 'ensemble' DESC, model"),
        flag=next(iter(rows_of("flags", "item")), None),
        decisions=rows_of("decisions", "revision"),
        label_changes=rows_of("label_changes", "revision"),
    )
