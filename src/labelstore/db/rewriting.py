"""Finding and changing stored text, which only erasure may do."""

from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa

from labelstore.arrays import table, to_strings
from labelstore.db.session import Session


def rewrite(
    session: Session, column: sa.Column[Any], change: Callable[[str], str], **among: Sequence[Any]
) -> dict[str, str]:
    """Pass each distinct text of a column through `change`, and return those that changed.

    `among` picks rows by the values of other columns. An empty result is stored as NULL.
    """
    picked = " AND ".join([f"{column.name} IS NOT NULL", *(f"{name} IN :{name}" for name in among)])
    sql = f"SELECT DISTINCT {column.name} FROM {column.table.name} WHERE {picked}"
    texts = session.arrow(sql, **among)[0].to_pylist()
    changed = {text: new for text in texts if (new := change(text)) != text}
    if changed:
        after = to_strings([text or None for text in changed.values()])
        session.stage("_rewritten", table(old_text=to_strings(list(changed)), new_text=after))
        session.execute(
            f"""UPDATE {column.table.name} SET {column.name} = new_text FROM _rewritten
            WHERE {column.name} = old_text AND {picked}""",
            **among,
        )
    return changed


def containing(session: Session, column: sa.Column[Any], part: str) -> list[str]:
    """The shortest thousand of a column's distinct texts that hold `part`, in any case."""
    rows = session.rows(
        f"""SELECT {column.name} FROM {column.table.name}
        WHERE strpos(lower({column.name}), lower(:part)) > 0
        GROUP BY {column.name} ORDER BY length({column.name}) LIMIT 1000""",
        part=part,
    )
    return [row[0] for row in rows]
