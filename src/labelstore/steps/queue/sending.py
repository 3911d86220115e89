"""Sending the open flags out to experts."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from labelstore.arrays import to_numpy
from labelstore.db import classes, events, runs
from labelstore.db.queue import open_flags
from labelstore.db.tasks import Task
from labelstore.engine.content import TaskContent
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError
from labelstore.exporters.queue import Queue, QueueRow, label_studio, sheet
from labelstore.models import images
from labelstore.progress import bar, log
from labelstore.steps import sequence

MAX_FLAGS = 100_000
_WRITERS = {".xlsx": sheet.write, ".json": label_studio.write}
_AT_ONCE = 64
_VOTES_SHOWN = 10


class Sent(NamedTuple):
    n_flags: int
    files: list[Path]


def write(workspace: Workspace, task: Task, path: Path, limit: int | None) -> Sent:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: name a file .xlsx for a sheet, or .json for Label Studio tasks.")
    if limit is not None and not 0 < limit <= MAX_FLAGS:
        raise InputError(f"--limit takes 1 to {MAX_FLAGS:,}.")
    with workspace.db.read() as session:
        flags, votes = open_flags(session, task, limit or MAX_FLAGS + 1)
        if not len(flags) and runs.last_success(session, task, "flag") is None:
            raise InputError(f"Task {task.name!r} has no flags yet. `labelstore run` finds them.")
        if len(flags) > MAX_FLAGS:
            raise InputError(f"Over {MAX_FLAGS:,} flags are open. Take the first N with --limit N.")
        if sequence.named("flag").is_stale(session, task):
            log.info("These flags are from before the last changes. `labelstore run` renews them.")
        names = [entry.name for entry in task.kind.listed(classes.read(session, task))]
        revision = f"r{events.latest(session, task)}"

    content = TaskContent(workspace, task)
    present = frozenset(content.columns(to_numpy(flags["item_id"][:0]))) - {"features"}
    queue = Queue(task.name, task.kind, names, revision, present, _rows(flags, votes, content))
    return Sent(len(flags), _WRITERS[path.suffix.lower()](queue, path))


def _rows(flags: pa.Table, votes: pa.Table, content: TaskContent) -> Iterator[QueueRow]:
    tallies = defaultdict(list)
    for row in sorted(votes.to_pylist(), key=lambda row: (-row["votes"], row["label"])):
        tallies[row["item_id"]].append(f"{row['label']} ({row['votes']:,})")
    with bar("Writing the queue", len(flags)) as advance:
        for some in flags.combine_chunks().to_batches(_AT_ONCE):
            attached = content.columns(to_numpy(some["item_id"]))
            for place, flag in enumerate(some.to_pylist()):
                text, image, reference = (
                    attached[name][place].as_py() if name in attached else None
                    for name in ("text", "image", "image_reference")
                )
                tally = tallies[flag.pop("item_id")]
                yield QueueRow(
                    **flag,
                    votes=" | ".join(tally[:_VOTES_SHOWN] + ["..."] * (len(tally) > _VOTES_SHOWN)),
                    text=text,
                    image=image and images.decode(image, "RGB", (1600, 800)),
                    image_reference=reference,
                )
            advance(len(some))
