"""The attach step: read content into a pack, then point items at it in one commit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from labelstore.arrays import to_numpy, whole
from labelstore.db import classes, content, names, splits, tasks
from labelstore.db.content import FEATURES, IMAGE, PREDICTIONS, REFERENCE, TEXT
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine.content import FORMS, PACKS_LOCK, form_of, packs_of
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError
from labelstore.importers.names import listed, shown
from labelstore.importers.tables import read_table
from labelstore.kernels.coding import Coded
from labelstore.records import NONE, Codes
from labelstore.steps.attach.folder import Folder
from labelstore.steps.attach.gathering import gather
from labelstore.steps.attach.packing import Packer
from labelstore.steps.attach.predictions import PredictionTable
from labelstore.steps.attach.source import GROUP, SPLIT, AttachOptions, Source
from labelstore.steps.attach.table import ContentTable

__all__ = ["AttachOptions", "Attached", "attach", "detach"]

_PLURALS = {slot: form for form, slot in FORMS.items()}
_PLURALS |= {REFERENCE: "image links", GROUP: "groups", SPLIT: "splits"}


@dataclass(frozen=True)
class Attached:
    source: str
    task: str
    given: dict[str, int]
    """How many items were given images, texts, features, predictions, groups or splits."""
    changed: dict[str, int]
    """For how many of those the content is new or changed."""
    n_new_items: int
    notes: list[str]
    set_aside: list[str]
    mended: dict[str, int]
    """For how many of those given the stored copy was damaged, and is now replaced."""


def attach(workspace: Workspace, task: Task, given: Any, options: AttachOptions) -> Attached:
    """Attach a folder, a file, a pandas frame or an Arrow table: all that is usable, or nothing."""
    source = _open(workspace, task, given, options)
    with workspace.db.lock(PACKS_LOCK):
        return _attach(workspace, task, source)


def _attach(workspace: Workspace, task: Task, source: Source) -> Attached:
    with workspace.db.read() as session:
        stored = content.blobs(session)
    packs = packs_of(workspace)
    with packs.writing() as pack:
        packer = Packer(pack, packs, stored)
        found = gather(source, packer)
        if not found:
            first = f" The first fault: {source.set_aside[0]}" if source.set_aside else ""
            raise InputError(f"{source.name} holds nothing that can be attached.{first}")
        with workspace.db.read() as session:  # A refusal here also discards the pack.
            _check_columns(session, task, source, found)

    items = Coded.of(pa.concat_tables(found.values())["item"])
    with workspace.db.write(publish=True) as session:
        _require_task(session, task)
        _check_columns(session, task, source, found)
        n_new = int((names.find_items(session, task, items.texts) == NONE).sum())
        ids = names.add_items(session, task, items.texts)[items.codes]
        content.add_blobs(session, pack.blobs())
        changed = {}
        for form, rows in found.items():
            own, ids = ids[: len(rows)], ids[len(rows) :]
            changed[_plural(form)] = _put(session, task, form, own, whole(rows["value"]), source)
        notes = source.notes + _remarks(session, task, list(found))
    given_counts = {_plural(form): len(rows) for form, rows in found.items()}
    mended = {
        _plural(form): sum(map(packer.mended.__contains__, rows["value"].to_pylist()))
        for form, rows in found.items()
        if packer.mended
    }
    return Attached(
        source.name,
        task.name,
        given_counts,
        changed,
        n_new,
        notes,
        source.set_aside,
        {what: n_items for what, n_items in mended.items() if n_items},
    )


def detach(workspace: Workspace, task: Task, what: str) -> int:
    """Take away all of a task's images, texts or features, or a model. Returns the count."""
    with workspace.db.write(publish=True) as session:
        counts = content.counts(session, task)
        slot = FORMS.get(what, PREDICTIONS + what)
        if slot not in counts:
            there = [_PLURALS.get(s, s.removeprefix(PREDICTIONS)) for s in counts if s != REFERENCE]
            raise InputError(
                f"Task {task.name!r} has no {shown(what)} attached. "
                f"It has: {listed(there) or 'nothing'}."
            )
        content.clear(session, task, slot)
    return counts[slot]


def _open(workspace: Workspace, task: Task, given: Any, options: AttachOptions) -> Source:
    if options.out_of_sample and options.predictions is None:
        raise InputError("--out-of-sample goes with --predictions NAME.")
    is_folder = isinstance(given, Path) and given.is_dir()
    columns = [options.image, options.text, options.features, options.group, options.split]
    if is_folder and any([*columns, options.item, options.predictions]):
        raise InputError(f"{given} is a folder, and has no columns to name. Attach it alone.")
    if options.predictions is not None and any(columns):
        raise InputError("With --predictions every column is a class. Attach the rest by itself.")
    with workspace.db.read() as session:
        references = content.references(session, task) if is_folder else {}
        features, class_list = content.columns(session, task, FEATURES), classes.read(session, task)
    if is_folder:
        return Folder(given, references)
    table = read_table(given, options.encoding, options.skip_bad, options.sheet)
    if options.predictions is not None:
        return PredictionTable(table, options, task.kind, class_list)
    return ContentTable(
        table, options, given.parent if isinstance(given, Path) else Path(), features
    )


def _require_task(session: Session, task: Task) -> None:
    """Content attached to a deleted task would never be erased."""
    every = {(row.task_id, row.name) for row in session.rows(tasks.EVERY_TASK)}
    if (task.id, task.name) not in every:
        raise InputError(f"Task {task.name!r} was just deleted or renamed. Nothing was attached.")


def _check_columns(
    session: Session, task: Task, source: Source, found: dict[str, pa.Table]
) -> None:
    """Numbers under other columns must replace every row, or two layouts would mix."""
    for slot in filter(_holds_numbers, found):
        stored = content.columns(session, task, slot)
        if stored in ([], source.columns):
            continue
        had = set(to_numpy(content.read(session, task, slot)["item_id"]).tolist())
        if left := had - set(names.find_items(session, task, whole(found[slot]["item"])).tolist()):
            differing = sorted(set(stored) ^ set(source.columns))
            raise InputError(
                f"{source.name}: its columns differ from the {_plural(slot)} that {len(left):,} "
                f"other items have ({listed(differing, 5)}). Nothing was attached. Use the same "
                f"columns, or first run `labelstore detach {slot.removeprefix(PREDICTIONS)}`."
            )


def _put(
    session: Session, task: Task, form: str, item_ids: Codes, values: pa.Array, source: Source
) -> int:
    if form == GROUP:
        return splits.set_groups(session, task, item_ids, values, None)
    if form == SPLIT:
        return splits.set_groups(session, task, item_ids, None, values)
    if _holds_numbers(form) and content.columns(session, task, form) != source.columns:
        content.start_over(session, task, form, source.columns)
    return content.put(session, task, form, item_ids, values)


def _remarks(session: Session, task: Task, slots: list[str]) -> list[str]:
    """Warn of missing or unused content, which would otherwise show only as a poor model."""
    remarks = []
    for slot in slots:
        if slot in (IMAGE, TEXT) or _holds_numbers(slot):
            count, example = content.lacking(session, task, slot)
            if example is not None:
                remarks.append(
                    f"Annotated items without {_plural(slot)}: {count:,}, such as {shown(example)}."
                )
    counts = content.counts(session, task)
    forms = [form for form in FORMS if FORMS[form] in counts and form in task.kind.content_forms]
    if len(forms) > 1 and set(slots) & set(FORMS.values()):
        remarks.append(
            f"The task has {' and '.join(forms)}. Models will read the "
            f"{form_of(task, counts)}; the setting `content` chooses."
        )
    return remarks


def _holds_numbers(slot: str) -> bool:
    return slot == FEATURES or slot.startswith(PREDICTIONS)


def _plural(form: str) -> str:
    return _PLURALS.get(form, "predictions")
