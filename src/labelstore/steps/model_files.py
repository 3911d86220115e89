"""The files of a training: checkpoints while it runs, and weights once it is done."""

import hashlib
import json
import shutil
from collections.abc import Container
from pathlib import Path

from labelstore import files
from labelstore.db import models
from labelstore.db.models import WeightFile
from labelstore.models.base import Setup, Weights
from labelstore.steps.running import Job

WEIGHTS, CHECKPOINTS = "models", "checkpoints"
"""Subfolders of the hidden folder."""
CLASSES = "classes.json"


def setup_of(job: Job) -> Setup:
    """With a folder for checkpoints that only a run of the same inputs and settings finds again."""
    recipe = json.dumps([job.run.inputs, job.run.settings], sort_keys=True)
    name = hashlib.sha256(recipe.encode()).hexdigest()[:16]
    _remove_all_but(_checkpoints(job), {name})
    return Setup(job.device, job.task.settings.model_seed, checkpoints=_checkpoints(job) / name)


def save_weights(job: Job, weights: dict[str, Weights], classes: list[str]) -> list[WeightFile]:
    """Returns the files, for the training's commit to record."""
    from labelstore.models import tensor_files

    folder = _weights(job) / str(job.run.id)
    shutil.rmtree(folder, ignore_errors=True)  # a restored database uses run numbers again
    folder.mkdir(parents=True, exist_ok=True)
    for name, arrays in weights.items():
        if arrays:
            tensor_files.save(folder / f"{name}.safetensors", arrays)
    with files.replacing(folder / CLASSES) as draft:
        draft.write_text(json.dumps(classes))
    for parent in folder.parents[:3]:  # each may have a new subfolder
        files.flush(parent)
    return [WeightFile(path.name, hash_of(path), path.stat().st_size) for path in folder.iterdir()]


def hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remove_unused(job: Job) -> None:
    """The step's checkpoints, and the weights of trainings that were pruned or never committed."""
    with job.workspace.db.read() as session:
        kept = {str(version) for version in models.unpruned(session, job.task)}
    _remove_all_but(_weights(job), kept)
    remove_checkpoints(job)


def remove_checkpoints(job: Job) -> None:
    _remove_all_but(_checkpoints(job), ())


def _checkpoints(job: Job) -> Path:
    return job.workspace.hidden / CHECKPOINTS / f"{job.run.step}-{job.task.id}"


def _weights(job: Job) -> Path:
    return job.workspace.hidden / WEIGHTS / str(job.task.id)


def _remove_all_but(parent: Path, kept: Container[str]) -> None:
    for folder in parent.glob("*"):
        if folder.name not in kept:
            shutil.rmtree(folder, ignore_errors=True)
