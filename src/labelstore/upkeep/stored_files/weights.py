"""The weights of the trainings that are kept."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

from labelstore import files
from labelstore.db import backups, models, tasks
from labelstore.db.backups import Backup
from labelstore.db.models import KeptTraining, WeightFile
from labelstore.engine.model_files import CLASSES, WEIGHTS, hash_of
from labelstore.engine.workspace import Workspace
from labelstore.errors import DamageError
from labelstore.models import tensor_files
from labelstore.upkeep.stored_files.erasing import erase


def damage(workspace: Workspace, thorough: bool) -> list[str]:
    return [
        f"{path} is {'damaged' if path.exists() else 'missing'}. It is part of {_named(training)}."
        for training, file, path in _damaged(workspace, thorough)
        if not file.lost
    ]


def repair(workspace: Workspace, backup: Backup | None) -> tuple[list[str], list[str]]:
    mended: list[str] = []
    lost: dict[KeptTraining, list[str]] = {}
    outcomes = []
    for training, file, path in _damaged(workspace, thorough=True):
        if backup and _restore(workspace, backup, training, file):
            mended.append(f"Restored {path} from the backup.")
            outcomes.append((training, replace(file, lost=False)))
        elif not file.lost:
            files.remove(path)
            lost.setdefault(training, []).append(file.name)
            outcomes.append((training, replace(file, lost=True)))
    if outcomes:
        with workspace.db.write(publish=True) as session:
            for training, file in outcomes:
                models.put_weight_file(session, training.task_id, training.version, file)
    return mended, [
        f"Lost {names[0] if len(names) == 1 else f'{len(names)} files'} of {_named(training)}. "
        "Its predictions stand, and `labelstore run train --force` makes new weights."
        for training, names in lost.items()
    ]


def sweep(workspace: Workspace) -> None:
    # Listed first: a run is recorded before it makes its folder.
    of_tasks = list((workspace.hidden / WEIGHTS).glob("*"))
    of_runs = list((workspace.hidden / WEIGHTS).glob("*/*"))
    with workspace.db.read() as session:
        owners = {(str(task), str(run)) for task, run in models.owners_of_weights(session)}
        task_ids = {str(task.id) for task in tasks.listed(session, workspace.settings)}
    for folder in of_runs:
        if (folder.parent.name, folder.name) not in owners:
            erase(folder)
    for folder in of_tasks:
        if folder.name not in task_ids:
            erase(folder)


def _damaged(workspace: Workspace, thorough: bool) -> list[tuple[KeptTraining, WeightFile, Path]]:
    """With those that an earlier repair gave up."""
    with workspace.db.read() as session:
        recorded = models.weight_files(session)
    found = []
    for training, its in recorded.items():
        folder = _folder(workspace.hidden, training)
        if not any(file.hash for file in its):  # of format 0001
            names = {CLASSES, *(path.name for path in folder.glob("*.safetensors"))}
            its = its + [WeightFile(name) for name in sorted(names - {file.name for file in its})]
        bad = [file for file in its if file.lost or not _is_whole(folder, file, thorough)]
        found += [(training, file, folder / file.name) for file in bad]
    if found:
        with workspace.db.read() as session:  # a training removes weights after it has pruned them
            recorded = models.weight_files(session)
    return [each for each in found if each[0] in recorded]


def _is_whole(folder: Path, file: WeightFile, thorough: bool) -> bool:
    path = folder / file.name
    try:
        if file.hash:
            return path.stat().st_size == file.size and (not thorough or hash_of(path) == file.hash)
        if file.name == CLASSES:
            return isinstance(json.loads(path.read_bytes()), list)
        tensor_files.load(path, only=[])
    except (FileNotFoundError, ValueError, DamageError):
        return False
    return True


def _restore(
    workspace: Workspace, backup: Backup, training: KeptTraining, file: WeightFile
) -> bool:
    source, target = _folder(backup.hidden, training), _folder(workspace.hidden, training)
    if not _is_whole(source, file, thorough=True):
        return False
    names = [file.name]
    if not file.hash:
        with workspace.db.read() as session:
            [run] = [run for run in backups.trainings(session) if run["run_id"] == training.version]
        if run not in backup.trainings():  # another store may have used the same numbers
            return False
        # Nothing records which files the training had, so only the backup shows the deleted ones.
        others = [path.name for path in source.glob("*.safetensors")]
        absent = [name for name in others if not (target / name).exists()]
        names += [name for name in absent if _is_whole(source, WeightFile(name), thorough=True)]
    target.mkdir(parents=True, exist_ok=True)
    for name in names:
        with files.replacing(target / name) as draft:
            shutil.copyfile(source / name, draft)
    return True


def _folder(hidden: Path, training: KeptTraining) -> Path:
    return hidden / WEIGHTS / str(training.task_id) / str(training.version)


def _named(training: KeptTraining) -> str:
    return f"model {training.version} of task {training.task!r}"
