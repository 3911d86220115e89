"""The inputs of `cleanlab.multiannotator`: a frame of items by annotators, and probabilities."""

from pathlib import Path

import numpy as np
import pandas as pd

from labelstore.arrays import to_numpy
from labelstore.errors import InputError
from labelstore.exporters.dataset import Dataset
from labelstore.exporters.formats import Format, Frames
from labelstore.exporters.named_votes import NamedVotes

MAX_CELLS = 500_000_000


def write(dataset: Dataset, folder: Path) -> list[str]:
    made = frames(dataset)
    for name, frame in made._asdict().items():
        if frame is not None:
            frame.to_parquet(folder / f"{name}.parquet")
    if made.pred_probs is None:
        return ["No model has been trained, so there is no pred_probs.parquet."]
    return []


def frames(dataset: Dataset) -> Frames:
    rows, labels = np.concatenate([*dataset.splits.values()]), dataset.labels
    index = pd.Index(dataset.column("item", rows).to_pandas(), name="item")

    named = NamedVotes(dataset)
    places, voter, label = named.votes_on(rows)
    present, column = np.unique(voter, return_inverse=True)
    if len(rows) * max(len(present), len(labels.names)) > MAX_CELLS:
        raise InputError(
            f"cleanlab takes dense frames, and {len(rows):,} items by {len(present):,} annotators "
            f"or {len(labels.names):,} classes are past the limit of {MAX_CELLS:,} cells. "
            "Choose fewer items with --where, or use --format crowd-kit."
        )
    votes = np.full((len(rows), len(present)), np.nan, np.float32, order="F")
    votes[places, column] = labels.classes_of(label)[1]
    wide = pd.DataFrame(votes, index, named.names.take(present).to_pylist(), copy=False)

    pred_probs = None
    if dataset.probabilities is not None and len(dataset.probabilities.label):
        counts, label, probability = dataset.probabilities.take(dataset.item_ids(rows))
        known, numbers = labels.classes_of(label)
        matrix = np.zeros((len(rows), len(labels.names)))
        # Classes that were merged after training add up.
        np.add.at(matrix, (np.arange(len(rows)).repeat(counts)[known], numbers), probability[known])
        pred_probs = pd.DataFrame(matrix / matrix.sum(1, keepdims=True), index, labels.names)

    own = labels.columns(to_numpy(dataset.items["label"])[rows])
    items = pd.DataFrame({name: column.to_pandas().array for name, column in own.items()}, index)
    items["split"] = np.repeat([*dataset.splits], [len(part) for part in dataset.splits.values()])
    return Frames(wide, pred_probs, items)


FORMAT = Format(write, uses=("votes", "predictions"), requires=("votes",), frames=frames)
