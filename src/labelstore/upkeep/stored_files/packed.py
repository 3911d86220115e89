"""Packs: the images and numbers that are attached to items."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import text_scalar, to_arrow, whole
from labelstore.db import blobs, content, tasks
from labelstore.db.backups import Backup
from labelstore.db.content import FEATURES, IMAGE, PREDICTIONS
from labelstore.db.packs import Packs
from labelstore.engine.content import packs_of
from labelstore.engine.workspace import Workspace
from labelstore.importers.names import shown
from labelstore.upkeep.stored_files.erasing import erase

_NAMED = 10
_COLUMNS = {IMAGE: "image_hash", FEATURES: "features_hash"}


def damage(workspace: Workspace, thorough: bool) -> list[str]:
    packs, found = packs_of(workspace), []
    bad = _damaged(workspace, thorough)
    for name in pc.unique(bad["pack"]).to_pylist():
        # Read after the check, so that blobs which have moved since then are not counted.
        with workspace.db.read() as session:
            uses = blobs.uses(session, name)
        uses = uses.filter(_among(uses, bad))
        if held := [f"{what}, such as {items[0]}" for what, _, items in _grouped(uses)]:
            state = "is damaged" if (packs.folder / name).exists() else "is missing"
            found.append(f"{packs.folder / name} {state}, and with it {'; and '.join(held)}.")
    return found


def repair(workspace: Workspace, backup: Backup | None) -> tuple[list[str], list[str]]:
    bad = _damaged(workspace, thorough=True)
    with workspace.db.read() as session:
        detached = blobs.lost(session)
    if not (len(bad) or (backup and len(detached))):
        return [], []
    packs = packs_of(workspace)
    with packs.writing() as pack:
        if backup:
            there = backup.blobs()
            wanted = there.filter(pc.or_(_among(there, bad), _among(there, detached)))
            Packs(backup.hidden / packs.folder.name).copy_whole(wanted, pack)
    saved, mended = pack.blobs(), []
    with workspace.db.write(publish=True) as session:
        for name in pc.unique(bad["pack"]).to_pylist():
            uses = blobs.uses(session, name)
            for what, _, _ in _grouped(
                uses.filter(pc.and_(_among(uses, bad), _among(uses, saved)))
            ):
                mended.append(f"Restored {what} from the backup, for {packs.folder / name}.")
        every = tasks.listed(session, workspace.settings)
        content.add_blobs(session, saved)
        back = blobs.bring_back(session, every, saved["hash"])
        gone = blobs.lose(session, every, bad["hash"].filter(pc.invert(_among(bad, saved))))
    mended += [f"Restored {what} from the backup." for what, _, _ in _grouped(back)]
    return mended, [_loss(*group) for group in _grouped(gone)]


def sweep(workspace: Workspace) -> None:
    packs = packs_of(workspace)
    with workspace.db.write() as session:
        blobs.delete_unused(session)
        extents = blobs.extents(session)
    kept = set(extents)
    _erase_all_but(workspace, kept)
    for name, (end, n_bytes) in extents.items():
        if packs.length(name) and (n_bytes < end or packs.goes_on_after(name, end)):
            with workspace.db.read() as session:
                used = blobs.in_use(session, [name])
            # A damaged blob keeps its old place, so it is still reported and can be repaired.
            with packs.writing() as pack:
                packs.copy_whole(used, pack)
            moved = pack.blobs()
            with workspace.db.write() as session:
                content.add_blobs(session, moved)
            kept = kept - {name} | set(moved["pack"][:1].to_pylist())
    _erase_all_but(workspace, kept)


def _erase_all_but(workspace: Workspace, kept: set[str]) -> None:
    folder = packs_of(workspace).folder
    if unused := [path for path in folder.glob("*") if path.name not in kept]:
        workspace.db.publish()  # a database restored from the published copy must find its packs
        for path in unused:
            erase(path)


def _damaged(workspace: Workspace, thorough: bool) -> pa.Table:
    """Blobs in use: hash, pack, start and size."""
    packs = packs_of(workspace)
    with workspace.db.read() as session:
        extents = blobs.extents(session)
    doubted = [
        name
        for name, extent in extents.items()
        if packs.length(name) < extent.end or (thorough and not packs.checksum_holds(name))
    ]
    with workspace.db.read() as session:
        used = blobs.in_use(session, doubted)
    return used.filter(to_arrow(~(packs.whole(used) if thorough else packs.present(used))))


def _among(rows: pa.Table, others: pa.Table) -> pa.ChunkedArray:
    return pc.is_in(rows["hash"], whole(others["hash"].cast(rows["hash"].type)))


def _grouped(rows: pa.Table) -> Iterator[tuple[str, str, list[str]]]:
    """For each task and slot: what that is in words, the slot, and its first items and one more."""
    for task in sorted(pc.unique(rows["task"]).to_pylist()):
        its = rows.filter(pc.equal(rows["task"], text_scalar(task)))
        for slot in sorted(pc.unique(its["slot"]).to_pylist()):
            items = its["item"].filter(pc.equal(its["slot"], text_scalar(slot)))
            form = {IMAGE: "images", FEATURES: "features"}.get(slot)
            form = form or f"predictions {shown(slot.removeprefix(PREDICTIONS))}"
            number = f"{len(items):,} item{'s' * (len(items) != 1)}"
            first = items.take(pc.sort_indices(items)[: _NAMED + 1]).to_pylist()
            yield f"the {form} of {number} of task {task!r}", slot, [*map(shown, first)]


def _loss(what: str, slot: str, items: list[str]) -> str:
    named = ", ".join(items[:_NAMED])
    if len(items) > _NAMED:
        named += " and more"
        if slot in _COLUMNS:
            named += f", whose {_COLUMNS[slot]} is now NULL in the view item_content"
    return (
        f"Lost and detached {what}: {named}. Attaching the same source again brings them back, "
        "and so does a repair from a backup that has them."
    )
