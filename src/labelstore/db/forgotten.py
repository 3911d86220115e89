"""Annotators whose names were replaced, and how a file's rows compare with theirs."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelstore.arrays import to_numpy, to_strings
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.kernels.hashing import text_keys
from labelstore.records import Codes

_FORGOTTEN = "SELECT annotator_id, name FROM _annotators WHERE task_id = :task AND forgotten"
_THEIR_ITEMS = f"""SELECT item_id FROM _annotations
    WHERE task_id = :task AND annotator_id IN (SELECT annotator_id FROM ({_FORGOTTEN}) AS f)"""


class Likeness(NamedTuple):
    """How closely the rows of a name that is new to the task match a forgotten annotator's."""

    name: str
    forgotten: str
    n_items: int
    """The file's items that the forgotten annotator has answered."""
    n_repeated: int
    """On how many of those the name repeats such a row: its label, time and platform id."""
    n_marked: int
    """Repeated rows whose time or id is nobody else's."""
    n_contradicted: int
    """Rows with such a time or id, and another label."""
    n_in_place: int
    """Repeated rows that stand at the same line of their file."""
    repeats_others: bool
    """Whether the file also repeats most of the other annotators' answers to those items."""


def annotator_ids(session: Session, name: str) -> dict[int, int]:
    """By task id, for the tasks that have an annotator of this name."""
    sql = "SELECT task_id, annotator_id FROM _annotators WHERE name = :name"
    return dict(map(tuple, session.rows(sql, name=name)))


def tasks_reviewed(session: Session, name: str) -> set[int]:
    rows = session.rows(
        """SELECT task_id FROM _decisions WHERE reviewer = :name
        UNION SELECT task_id FROM _claims WHERE reviewer = :name""",
        name=name,
    )
    return {row.task_id for row in rows}


def rename(session: Session, task: Task, annotator_id: int, name: str) -> None:
    session.execute(
        """UPDATE _annotators SET name = :name, name_key = :key, forgotten = true
        WHERE task_id = :task AND annotator_id = :annotator""",
        name=name,
        key=text_keys(to_strings([name])).view(np.int64)[0],
        task=task.id,
        annotator=annotator_id,
    )


def names(session: Session, task: Task) -> list[str]:
    return [row.name for row in session.rows(_FORGOTTEN, task=task.id)]


def items(session: Session, task: Task) -> Codes:
    """The items that a forgotten annotator has answered."""
    return to_numpy(session.arrow(_THEIR_ITEMS, task=task.id)["item_id"])


def likenesses(session: Session, task: Task, offered: pa.Table) -> list[Likeness]:
    """Every pair with a row in common. Undone rows count, since their file may come again.

    `offered` has a file's rows: item_id, value_id, made_at, platform_id, file_row, and the
    annotator's `name` and annotator_id, which is NULL for a new name and -1 for none.
    """
    session.stage("_offered", offered)
    rows = session.rows(
        f"""WITH stored AS (
            SELECT a.*, f.name,
                (platform_id IS NOT NULL OR made_at > date_trunc('day', made_at))
                AND min(coalesce(annotator_id, -1)) OVER mark
                    = max(coalesce(annotator_id, -1)) OVER mark AS is_marked
            FROM _annotations a LEFT JOIN ({_FORGOTTEN}) AS f USING (annotator_id)
            WHERE task_id = :task AND item_id IN (SELECT item_id FROM _offered)
            WINDOW mark AS (PARTITION BY item_id, made_at, platform_id)
        ), others AS (
            SELECT s.item_id, CAST(bool_or(o.item_id IS NOT NULL) AS integer) AS is_repeated
            FROM stored s LEFT JOIN _offered o
                ON o.item_id = s.item_id AND o.annotator_id = coalesce(s.annotator_id, -1)
                AND o.value_id IS NOT DISTINCT FROM s.value_id
                AND o.made_at IS NOT DISTINCT FROM s.made_at
            WHERE s.name IS NULL GROUP BY s.item_id, s.annotator_id
        ), forgotten AS (
            SELECT name, count(DISTINCT item_id) AS n_items,
                coalesce(2 * sum(is_repeated) > count(is_repeated), false) AS repeats_others
            FROM stored LEFT JOIN others USING (item_id) WHERE name IS NOT NULL GROUP BY name
        ), pairs AS (
            SELECT o.name, s.name AS forgotten, s.item_id, is_marked,
                o.value_id IS NOT DISTINCT FROM s.value_id AS agrees,
                o.file_row = s.file_row AS is_in_place
            FROM _offered o JOIN stored s ON s.item_id = o.item_id AND s.name IS NOT NULL
            WHERE o.annotator_id IS NULL AND o.made_at IS NOT DISTINCT FROM s.made_at AND (
                o.platform_id IS NOT DISTINCT FROM s.platform_id
                OR o.platform_id = replace(s.platform_id, s.name, o.name)
            )
        )
        SELECT p.name, p.forgotten, n_items, count(DISTINCT item_id) FILTER (WHERE agrees),
            count(*) FILTER (WHERE is_marked AND agrees),
            count(*) FILTER (WHERE is_marked AND NOT agrees),
            count(*) FILTER (WHERE is_in_place AND agrees), repeats_others
        FROM pairs p JOIN forgotten f ON f.name = p.forgotten
        GROUP BY p.name, p.forgotten, n_items, repeats_others HAVING bool_or(agrees)
        ORDER BY 1, 2""",
        task=task.id,
    )
    return [Likeness(*row) for row in rows]
