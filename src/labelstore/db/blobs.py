"""The whole store's blobs: which are in use and by whom, and which were lost."""

from typing import NamedTuple

import pyarrow as pa

from labelstore.arrays import table
from labelstore.db import content
from labelstore.db.session import Session
from labelstore.db.tasks import Task

_IN_USE = "EXISTS (SELECT 1 FROM _attachments a WHERE a.blob_id = _blobs.blob_id)"


class Extent(NamedTuple):
    """Where the last used blob of a pack ends, and how many of its bytes are in use."""

    end: int
    n_bytes: int


def extents(session: Session) -> dict[str, Extent]:
    rows = session.rows(
        f"SELECT pack, max(start + size), sum(size) FROM _blobs WHERE {_IN_USE} GROUP BY pack"
    )
    return {pack: Extent(end, int(n_bytes)) for pack, end, n_bytes in rows}


def in_use(session: Session, packs: list[str]) -> pa.Table:
    """hash, pack, start and size, in the order of their bytes."""
    sql = f"{content.EVERY_BLOB} WHERE pack IN :packs AND {_IN_USE} ORDER BY pack, start"
    return session.arrow(sql, packs=packs)


def uses(session: Session, pack: str) -> pa.Table:
    """task, slot, item and hash of all that is attached from a pack."""
    return session.arrow(
        """SELECT t.name AS task, slot, i.name AS item, hash
        FROM _blobs JOIN _attachments USING (blob_id) JOIN _items i USING (task_id, item_id)
        JOIN _tasks t USING (task_id) WHERE pack = :pack""",
        pack=pack,
    )


def delete_unused(session: Session) -> None:
    if session.rows(f"SELECT 1 FROM _blobs WHERE NOT {_IN_USE} LIMIT 1"):
        session.execute(f"DELETE FROM _blobs WHERE NOT {_IN_USE}")


def image_hashes(session: Session) -> pa.ChunkedArray:
    sql = "SELECT DISTINCT hash FROM _blobs JOIN _attachments USING (blob_id) WHERE slot = :slot"
    return session.arrow(sql, slot=content.IMAGE)["hash"]


def texts(session: Session) -> pa.ChunkedArray:
    """Every text that an encoder may be given: those of items, and answers."""
    sql = """SELECT text FROM _attachments WHERE slot = :slot
        UNION SELECT label FROM _values UNION SELECT original FROM _values"""
    return session.arrow(sql, slot=content.TEXT)["text"].drop_null()


def lost(session: Session) -> pa.Table:
    """The hashes of what repairs have detached."""
    return session.arrow("SELECT DISTINCT hash FROM _lost_content")


def lose(session: Session, tasks: list[Task], hashes: pa.Array) -> pa.Table:
    """Detach these blobs from all items, and remember them. Returns task, slot and item."""
    session.stage("_hashes", table(hash=hashes))
    found = "_attachments JOIN _blobs USING (blob_id) JOIN _hashes USING (hash)"
    concerned = _record(session, tasks, found)
    session.execute(
        f"""INSERT INTO _lost_content SELECT task_id, item_id, slot, hash FROM {found};
        DELETE FROM _attachments
        WHERE blob_id IN (SELECT blob_id FROM _blobs JOIN _hashes USING (hash));
        DELETE FROM _blobs WHERE hash IN (SELECT hash FROM _hashes)"""
    )
    return concerned


def bring_back(session: Session, tasks: list[Task], hashes: pa.Array) -> pa.Table:
    """Attach these blobs again to the items that lost them. Returns task, slot and item."""
    session.stage("_hashes", table(hash=hashes))
    found = "_lost_content JOIN _blobs USING (hash) JOIN _hashes USING (hash)"
    concerned = _record(session, tasks, found)
    session.execute(
        f"""INSERT INTO _attachments (task_id, item_id, slot, blob_id)
        SELECT task_id, item_id, slot, blob_id FROM {found};
        DELETE FROM _lost_content WHERE hash IN (SELECT hash FROM _hashes)"""
    )
    return concerned


def _record(session: Session, tasks: list[Task], found: str) -> pa.Table:
    by_id = {task.id: task for task in tasks}
    for row in session.rows(f"SELECT DISTINCT task_id, slot FROM {found} ORDER BY task_id, slot"):
        content.record_change(session, by_id[row.task_id], row.slot)
    return session.arrow(
        f"""SELECT t.name AS task, slot, i.name AS item
        FROM {found} JOIN _items i USING (task_id, item_id) JOIN _tasks t USING (task_id)"""
    )
