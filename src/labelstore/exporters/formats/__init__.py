"""The formats of an export. Those in this folder work for every kind of label.

To add one from another package, name a `Format` in the entry point group `labelstore.formats`.
A format that serves one kind lives in that kind's folder, and `kind.exports.formats` offers it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from labelstore.errors import InputError
from labelstore.exporters.dataset import Dataset
from labelstore.plugins import Registry
from labelstore.protocols.kind import Kind

if TYPE_CHECKING:
    import pandas as pd

Need = Literal["images", "votes", "predictions"]


@dataclass(frozen=True)
class Format:
    """A layout of files for `labelstore export --format NAME`.

    A format only writes files. The export step chooses the items, adds manifest.json and moves
    the finished folder into place. If `write` raises, the destination stays as it was.
    """

    write: Callable[[Dataset, Path], list[str] | None]
    """Writes the dataset into an empty folder. It may return notes to show to the user."""
    uses: tuple[Need, ...] = ()
    """What it writes besides labels. If some items have one of these, the others are left out.

    `Dataset.votes` and `Dataset.probabilities` are read only if "votes" and "predictions" are here.
    """
    requires: tuple[Need, ...] = ()
    """Those of `uses` without which the export is refused."""
    frames: Callable[[Dataset], Any] | None = None
    """Gives the same data as pandas frames, for a verb such as `Store.crowd_kit_frame`."""


class Frames(NamedTuple):
    """What `Store.cleanlab_frames` returns. Each frame is indexed by item, in the same order."""

    labels_multiannotator: pd.DataFrame
    """A column of class numbers for each annotator, and NaN for no vote."""
    pred_probs: pd.DataFrame | None
    """A column for each class number, out of sample. None until a model is trained."""
    items: pd.DataFrame
    """label, class_number and split."""


FORMATS: Registry[Format] = Registry(
    "formats",
    "a format",
    {
        "crowd-kit": "labelstore.exporters.formats.crowd_kit:FORMAT",
        "csv": "labelstore.exporters.formats.text_files:CSV",
        "huggingface": "labelstore.exporters.formats.huggingface:FORMAT",
        "jsonl": "labelstore.exporters.formats.text_files:JSONL",
        "parquet": "labelstore.exporters.formats.parquet:FORMAT",
    },
)


def names(kind: Kind) -> list[str]:
    return sorted({*FORMATS, *(kind.exports.formats or ())})


def named(name: str, kind: Kind) -> Format:
    for registry in (kind.exports.formats, FORMATS):
        if registry is not None and name in registry:
            return registry.load(name)
    choices = ", ".join(names(kind))
    raise InputError(f"{name!r} is not a format for {kind.name} labels. Choose one of: {choices}.")


def frames(name: str, dataset: Dataset) -> Any:
    """What the format would write, as pandas frames."""
    make = named(name, dataset.labels.kind).frames
    if make is None:
        raise InputError(f"The format {name!r} can only be written to a folder. Use `export`.")
    return make(dataset)
