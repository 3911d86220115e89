"""A file's known answers. All of them are kept, since any other batch may be undone."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelstore.arrays import look_up, table, to_arrow
from labelstore.db import names, verdicts
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.records import NONE
from labelstore.steps.ingest.rows import Encoded


class Gold(NamedTuple):
    rows: pa.Table
    n_new: int = 0
    """The number of items whose gold answer is new or changed."""
    identical_to: int | None = None


def offered(session: Session, task: Task, file: Encoded) -> Gold:
    items, values = file.gold_items, file.gold_values
    if not len(items.codes):
        return Gold(table())
    named = items.texts.take(to_arrow(items.codes))
    if unknown := int((names.find_items(session, task, named) == NONE).sum()):
        file.file.reading.notes.append(
            f"Items that the task did not have, and so have no votes: {unknown:,}. "
            "If that is a surprise, check that their ids are written alike."
        )
    item_ids = names.add_items(session, task, named, attached=False)
    value_ids = names.add_values(session, task, values.texts, file.answers.classes)
    value_ids = look_up(values.codes, value_ids)
    repeated = np.full(len(item_ids), NONE, np.int32)
    if file.file.options.format != "gold":  # A longer export must not undo a correction.
        repeated = verdicts.given_in(session, task, item_ids, value_ids)
    is_own = repeated == NONE
    return Gold(
        table(item_id=item_ids, value_id=value_ids, repeats_batch_id=to_arrow(repeated, is_own)),
        int((is_own & verdicts.new_gold(session, task, item_ids, value_ids)).sum()),
        verdicts.identical_gold(session, task, file.digest, item_ids, value_ids),
    )
