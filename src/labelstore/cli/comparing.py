"""The `compare` command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from labelstore.cli.app import DeviceOption, TaskOption, app, open_store
from labelstore.cli.output import note, show_table
from labelstore.cli.running import ClusterOption
from labelstore.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@app.command("compare")
def compare(
    context: typer.Context,
    labels: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Training labels to try, such as consensus,nda,votes."),
    ] = None,
    min_agreement: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y", help="Thresholds for train, each beside a random subset."),
    ] = None,
    split: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Split schemes, such as hash,hash-seed1 or agreement."),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Fits of each: 3, or 1 for transcriptions."),
    ] = None,
    task: TaskOption = None,
    device: DeviceOption = "auto",
    cluster: ClusterOption = None,
) -> None:
    """Train under other labels, thresholds or splits, and tabulate the results."""
    try:
        thresholds = [float(each) for each in _listed(min_agreement)]
    except ValueError:
        raise InputError("--min-agreement takes numbers from 0 to 1, such as 0.6,0.8.") from None
    results = open_store(context).compare(
        labels=_listed(labels),
        min_agreement=thresholds,
        splits=_listed(split),
        seeds=seeds,
        task=task,
        device=device,
        cluster=cluster,
    )
    _show(results)
    note(f"Mean ± standard deviation over seeds. Stored in comparisons as run {results.run[0]}.")


def _listed(values: list[str] | None) -> list[str]:
    return [each.strip() for value in values or [] for each in value.split(",") if each.strip()]


def _show(results: pd.DataFrame) -> None:
    cells = {
        (row.position, f"{row.split} {row.metric} ({row.reference})"): f"{row.mean:.3f}"
        + (f" ± {row.spread:.3f}" if row.n_seeds > 1 else "")
        for row in results.itertuples()
        # These two are stored but not shown, to keep the table narrow.
        if row.n_seeds and row.metric != "log_loss" and (row.metric, row.split) != ("f1", "val")
    }
    columns = list(dict.fromkeys(column for _, column in cells))
    rows = [
        [row.alternative, row.n_train, *(cells.get((row.position, each)) for each in columns)]
        for row in results.drop_duplicates("position").itertuples()
    ]
    show_table(["alternative", "train items", *columns], rows)
