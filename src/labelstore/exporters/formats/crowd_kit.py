"""crowd-kit's long frame: a row for each vote, as task, worker and label (or text)."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from labelstore.arrays import table, text_scalar, to_arrow
from labelstore.exporters.dataset import Dataset
from labelstore.exporters.formats import Format
from labelstore.exporters.named_votes import NamedVotes
from labelstore.exporters.tables import write_parquet


def write(dataset: Dataset, folder: Path) -> None:
    with (folder / "votes.parquet").open("wb") as file:
        write_parquet(file, long_batches(dataset))


def long_batches(dataset: Dataset) -> Iterator[pa.Table]:
    votes, label_column = NamedVotes(dataset), dataset.labels.kind.exports.crowd_kit_column
    for split in dataset.splits:
        for rows in dataset.row_groups(split):
            places, voter, label = votes.votes_on(rows)
            yield table(
                task=dataset.column("item", rows[places]),
                worker=votes.names.take(to_arrow(voter)),
                **{label_column: dataset.labels.columns(label)["label"]},
                split=pa.repeat(text_scalar(split), len(places)),
            )


def frame(dataset: Dataset) -> Any:
    return pa.concat_tables(long_batches(dataset)).to_pandas()


FORMAT = Format(write, uses=("votes",), requires=("votes",), frames=frame)
