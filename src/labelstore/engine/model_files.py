"""The files of a training: checkpoints while it runs, and weights once it is done."""

import hashlib
import json
import shutil
from collections.abc import Container
from pathlib import Path

from labelstore import files
from labelstore.db import models
from labelstore.db.models import WeightFile
from labelstore.engine.running import StepContext
from labelstore.models.base import Setup, Weights

WEIGHTS, CHECKPOINTS = "models", "checkpoints"
"""Subfolders of the hidden folder."""
CLASSES = "classes.json"


def setup_of(context: StepContext) -> Setup:
    """Its checkpoint folder is reused only by a run with the same inputs and settings."""
    recipe = json.dumps([context.run.inputs, context.run.settings], sort_keys=True)
    name = hashlib.sha256(recipe.encode()).hexdigest()[:16]
    _remove_all_but(_checkpoints(context), {name})
    return Setup(
        context.device, context.task.settings.model_seed, checkpoints=_checkpoints(context) / name
    )


def save_weights(
    context: StepContext, weights: dict[str, Weights], classes: list[str]
) -> list[WeightFile]:
    """Returns the files, for the training's commit to record."""
    from labelstore.models import tensor_files

    folder = _weights(context) / str(context.run.id)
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


def remove_unused(context: StepContext) -> None:
    """The step's checkpoints, and the weights of trainings that were pruned or never committed."""
    with context.workspace.db.read() as session:
        kept = {str(version) for version in models.unpruned(session, context.task)}
    _remove_all_but(_weights(context), kept)
    remove_checkpoints(context)


def remove_checkpoints(context: StepContext) -> None:
    _remove_all_but(_checkpoints(context), ())


def _checkpoints(context: StepContext) -> Path:
    return context.workspace.hidden / CHECKPOINTS / f"{context.run.step}-{context.task.id}"


def _weights(context: StepContext) -> Path:
    return context.workspace.hidden / WEIGHTS / str(context.task.id)


def _remove_all_but(parent: Path, kept: Container[str]) -> None:
    for folder in parent.glob("*"):
        if folder.name not in kept:
            shutil.rmtree(folder, ignore_errors=True)
