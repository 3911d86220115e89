"""What is attached to items: texts in the database, and images and numbers as blobs in packs."""

import json
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import table
from labelstore.db import events
from labelstore.db.events import Event
from labelstore.db.schema.content import attachments, lost_content, slot_columns
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.records import Codes

IMAGE, TEXT, FEATURES = "image", "text", "features"
REFERENCE = "reference"
"""The path or link of an image, as a platform or a table gave it. It is never opened."""
PREDICTIONS = "predictions:"
"""Followed by the model's name."""

EVERY_BLOB = "SELECT hash, pack, start, size FROM _blobs"
"""Every format of the store must be able to answer this."""

_LIVE = """_attachments a
    JOIN _items i ON i.task_id = a.task_id AND i.item_id = a.item_id AND NOT i.retired"""


def revision(session: Session, task: Task) -> int:
    """Changes whenever something that models read does."""
    return events.latest(session, task, Event.CONTENT, Event.PREDICTIONS)


def counts(session: Session, task: Task) -> dict[str, int]:
    """How many items have something in each slot."""
    sql = f"SELECT slot, count(*) FROM {_LIVE} WHERE a.task_id = :task GROUP BY slot"
    return dict(sorted(map(tuple, session.rows(sql, task=task.id))))


def read(
    session: Session, task: Task, slot: str, item_ids: Sequence[int] | None = None
) -> pa.Table:
    """By item_id: the text, or the blob's hash, pack, start and size. `item_ids` are few."""
    return session.arrow(
        f"""SELECT a.item_id, a.text, b.hash, b.pack, b.start, b.size
        FROM {_LIVE} LEFT JOIN _blobs b ON b.blob_id = a.blob_id
        WHERE a.task_id = :task AND a.slot = :slot
        {"" if item_ids is None else "AND a.item_id IN :items"} ORDER BY a.item_id""",
        task=task.id,
        slot=slot,
        **({} if item_ids is None else {"items": list(item_ids)}),
    )


def columns(session: Session, task: Task, slot: str) -> list[str]:
    """The names of the numbers in a slot; none if it is empty."""
    sql = "SELECT names FROM _slot_columns WHERE task_id = :task AND slot = :slot"
    return list(json.loads(session.one(sql, task=task.id, slot=slot) or "[]"))


def references(session: Session, task: Task) -> dict[str, str]:
    """For each item's name: its image's reference, or else that name."""
    rows = session.arrow(
        """SELECT i.name, coalesce(a.text, i.name) AS reference FROM _items i
        LEFT JOIN _attachments a
            ON a.task_id = i.task_id AND a.item_id = i.item_id AND a.slot = :slot
        WHERE i.task_id = :task AND NOT i.retired""",
        task=task.id,
        slot=REFERENCE,
    )
    return dict(zip(rows[0].to_pylist(), rows[1].to_pylist(), strict=True))


def lacking(session: Session, task: Task, slot: str) -> tuple[int, str | None]:
    """How many items were annotated but have nothing in the slot, and the name of one."""
    [row] = session.dicts(
        """SELECT count(*) AS n, min(name) AS example FROM _items i
        WHERE task_id = :task AND NOT retired
          AND item_id IN (SELECT item_id FROM _annotations WHERE task_id = :task)
          AND NOT EXISTS (
              SELECT 1 FROM _attachments a
              WHERE a.task_id = :task AND a.item_id = i.item_id AND a.slot = :slot
          )""",
        task=task.id,
        slot=slot,
    )
    return row["n"], row["example"]


def blobs(session: Session) -> pa.Table:
    """Of the whole store: hash, pack, start and size."""
    return session.arrow(EVERY_BLOB)


def blobs_with(session: Session, hashes: pa.Array) -> pa.Table:
    """Those of these hashes that the store has, in their order."""
    if len(hashes) > 1000:
        found = blobs(session)
    else:
        found = session.arrow(f"{EVERY_BLOB} WHERE hash IN :hashes", hashes=hashes.to_pylist())
    return found.take(pc.index_in(hashes, found["hash"].cast(hashes.type)).drop_null())


def add_blobs(session: Session, new: pa.Table) -> None:
    """A hash that is there already moves to its new place: its old pack may have been lost."""
    if len(new):
        session.stage("_new_blobs", new)
        session.execute(
            """UPDATE _blobs SET pack = n.pack, start = n.start
            FROM _new_blobs n WHERE n.hash = _blobs.hash;
            INSERT INTO _blobs
            SELECT (SELECT coalesce(max(blob_id), 0) FROM _blobs)
                       + row_number() OVER (ORDER BY start), hash, pack, start, size
            FROM _new_blobs n WHERE NOT EXISTS (SELECT 1 FROM _blobs b WHERE b.hash = n.hash)"""
        )


def put(session: Session, task: Task, slot: str, item_ids: Codes, values: pa.Array) -> int:
    """Give distinct items a text, or the blob with a hash. Returns how many that changed."""
    session.stage("_given_content", table(item_id=item_ids, value=values))
    given = "SELECT item_id, b.blob_id, CAST(NULL AS varchar) AS text"
    given += " FROM _given_content JOIN _blobs b ON b.hash = value"
    if slot in (TEXT, REFERENCE):
        given = (
            "SELECT item_id, CAST(NULL AS integer) AS blob_id, value AS text FROM _given_content"
        )
    return _write(session, task, slot, given, "a.blob_id = g.blob_id OR a.text = g.text")


def fill_in(session: Session, task: Task, slot: str, item_ids: Codes, texts: pa.Array) -> int:
    """Give the TEXT or REFERENCE that came with votes to items that have none. Returns how many.

    Items may recur. What is there stays, so an import never undoes an `attach`.
    """
    session.stage("_given_content", table(item_id=item_ids, value=texts))
    given = """SELECT item_id, CAST(NULL AS integer) AS blob_id, min(value COLLATE "C") AS text
        FROM _given_content GROUP BY item_id"""
    return _write(session, task, slot, given, "TRUE")


def differing(
    session: Session, task: Task, slot: str, item_ids: Codes, values: pa.Array
) -> tuple[int, int, str | None]:
    """Count the items that an earlier import described, and those that differ now; name one.

    A link counts without its query, in which a signature may change with every export.
    """
    session.stage("_described", table(item_id=item_ids, value=values))
    [(shared, n_differing, example)] = session.rows(
        """SELECT count(DISTINCT item_id), count(DISTINCT item_id) FILTER (WHERE differs),
               min(name) FILTER (WHERE differs)
        FROM (
            SELECT item_id, i.name,
                   trim(regexp_replace(a.text, :signature, '')) <>
                   trim(regexp_replace(d.value, :signature, '')) AS differs
            FROM _attachments a JOIN _items i USING (task_id, item_id)
            JOIN _described d USING (item_id)
            WHERE task_id = :task AND slot = :slot AND NOT attached
        ) AS compared""",
        task=task.id,
        slot=slot,
        signature="[?][^ ]*(Signature|sig|token)=.*",
    )
    return shared, n_differing, example


def start_over(session: Session, task: Task, slot: str, names: list[str]) -> None:
    """Empty a slot of numbers, to be filled under these columns."""
    _empty(session, task, slot)
    session.insert(slot_columns, task_id=task.id, slot=slot, names=json.dumps(names))


def clear(session: Session, task: Task, slot: str) -> None:
    _empty(session, task, slot)
    record_change(session, task, slot)


def _empty(session: Session, task: Task, slot: str) -> None:
    for rows in (attachments, slot_columns, lost_content):
        session.delete(rows, task_id=task.id, slot=slot)


def _write(session: Session, task: Task, slot: str, given: str, needless: str) -> int:
    """Store the rows of the query `given`, except where the stored row meets `needless`."""
    session.stage_query(
        "_changed_content",
        f"""SELECT * FROM ({given}) AS g WHERE NOT EXISTS (
            SELECT 1 FROM _attachments a
            WHERE a.task_id = :task AND a.slot = :slot AND a.item_id = g.item_id AND ({needless})
        )""",
        task=task.id,
        slot=slot,
    )
    changed: int = session.one("SELECT count(*) FROM _changed_content")
    if changed:
        session.execute(
            """DELETE FROM _attachments WHERE task_id = :task AND slot = :slot
                AND item_id IN (SELECT item_id FROM _changed_content);
            DELETE FROM _lost_content WHERE task_id = :task AND slot = :slot
                AND item_id IN (SELECT item_id FROM _changed_content);
            INSERT INTO _attachments
            SELECT :task, item_id, :slot, blob_id, text FROM _changed_content ORDER BY item_id""",
            task=task.id,
            slot=slot,
        )
        record_change(session, task, slot)
    return changed


def record_change(session: Session, task: Task, slot: str) -> None:
    if slot != REFERENCE:
        kind = Event.PREDICTIONS if slot.startswith(PREDICTIONS) else Event.CONTENT
        events.record(session, task, kind, slot.removeprefix(PREDICTIONS))
