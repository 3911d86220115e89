"""crowd-kit's long frame: a row for each vote, as task, worker and label (or text)."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from labelstore.arrays import table, text_scalar, to_arrow
from labelstore.exporters.dataset import Dataset
from labelstore.exporters.formats import Format
from labelstore.exporters.tables import write_parquet
from labelstore.exporters.voters import Voters


def write(dataset: Dataset, folder: Path) -> list[str]:
    with (folder / "votes.parquet").open("wb") as file:
        write_parquet(file, long_batches(dataset))
    return []


def long_batches(dataset: Dataset) -> Iterator[pa.Table]:
    voters = Voters(dataset)
    answer = "label" if dataset.labels.kind.has_classes else "text"
    for split in dataset.splits:
        for rows in dataset.runs(split):
            places, voter, label = voters.votes_on(rows)
            yield table(
                task=dataset.column("item", rows[places]),
                worker=voters.names.take(to_arrow(voter)),
                **{answer: dataset.labels.columns(label)["label"]},
                split=pa.repeat(text_scalar(split), len(places)),
            )


FORMAT = Format(write, uses=("votes",), requires=("votes",))
