"""Files that can be computed again: cached embeddings, and checkpoints."""

from pathlib import Path

import numpy as np

from labelstore.db import blobs, tasks
from labelstore.engine.content import EMBEDDINGS, text_hashes
from labelstore.engine.model_files import CHECKPOINTS
from labelstore.engine.workspace import Workspace
from labelstore.errors import DamageError
from labelstore.models import embeddings, tensor_files
from labelstore.upkeep.stored_files.erasing import erase

_HOLDS = {EMBEDDINGS: "cached embeddings", CHECKPOINTS: "the checkpoint of an unfinished training"}


def damage(workspace: Workspace) -> list[str]:
    return [f"{path} is damaged. It holds only {what}." for path, what in _damaged(workspace)]


def repair(workspace: Workspace) -> list[str]:
    found = _damaged(workspace)
    for path, _ in found:
        erase(path)
    return [f"Removed the damaged {path}: {what}, which a run makes again." for path, what in found]


def sweep(workspace: Workspace) -> None:
    # Listed first, so that what a new task makes in the meantime is left alone.
    checkpoints = list((workspace.hidden / CHECKPOINTS).glob("*"))
    cache = list((workspace.hidden / EMBEDDINGS).glob("*/*"))
    with workspace.db.read() as session:
        task_ids = {str(task.id) for task in tasks.listed(session, workspace.settings)}
    for folder in checkpoints:
        if folder.name.rpartition("-")[2] not in task_ids:
            erase(folder)
    if not cache:
        return
    with workspace.db.read() as session:
        images, texts = blobs.image_hashes(session), blobs.texts(session)
    wanted = np.sort(np.concatenate([np.array(images.to_pylist(), "S32"), text_hashes(texts)]))
    for path in cache:
        if path.suffix == ".safetensors":
            embeddings.keep_only(path, wanted)
        else:
            erase(path)


def _damaged(workspace: Workspace) -> list[tuple[Path, str]]:
    return [
        (path, what)
        for folder, what in _HOLDS.items()
        for path in sorted((workspace.hidden / folder).rglob("*.safetensors"))
        if _is_damaged(path)
    ]


def _is_damaged(path: Path) -> bool:
    try:
        tensor_files.load(path)
    except FileNotFoundError:  # its training has just ended
        return False
    except DamageError:
        return True
    return False
