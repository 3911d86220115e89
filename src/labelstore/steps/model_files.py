"""The files of a training: checkpoints while it runs, and weights once it is done."""

import hashlib
import json
import shutil
from collections.abc import Container
from pathlib import Path

from labelstore.db import models
from labelstore.models.base import Setup, Weights
from labelstore.steps.running import Job


def setup_of(job: Job) -> Setup:
    """With a folder for checkpoints that only a run of the same inputs and settings finds again."""
    recipe = json.dumps([job.run.inputs, job.run.settings], sort_keys=True)
    name = hashlib.sha256(recipe.encode()).hexdigest()[:16]
    _remove_all_but(_checkpoints(job), {name})
    return Setup(job.device, job.task.settings.model_seed, checkpoints=_checkpoints(job) / name)


def save_weights(job: Job, weights: dict[str, Weights], classes: list[str]) -> None:
    from labelstore.models import tensor_files

    folder = _weights(job) / str(job.run.id)
    folder.mkdir(parents=True, exist_ok=True)
    for name, arrays in weights.items():
        if arrays:
            tensor_files.save(folder / f"{name}.safetensors", arrays)
    (folder / "classes.json").write_text(json.dumps(classes))


def remove_unused(job: Job) -> None:
    """The step's checkpoints, and the weights of trainings that were pruned or never committed."""
    with job.workspace.db.read() as session:
        kept = {str(version) for version in models.unpruned(session, job.task)}
    _remove_all_but(_weights(job), kept)
    remove_checkpoints(job)


def remove_checkpoints(job: Job) -> None:
    _remove_all_but(_checkpoints(job), ())


def _checkpoints(job: Job) -> Path:
    return job.workspace.hidden / "checkpoints" / f"{job.run.step}-{job.task.id}"


def _weights(job: Job) -> Path:
    return job.workspace.hidden / "models" / str(job.task.id)


def _remove_all_but(parent: Path, kept: Container[str]) -> None:
    for folder in parent.glob("*"):
        if folder.name not in kept:
            shutil.rmtree(folder, ignore_errors=True)
