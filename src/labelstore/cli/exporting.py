"""`export`, and the flag queue's way out to experts and back."""

from pathlib import Path
from typing import Annotated

import typer

from labelstore.cli.app import TaskOption, app, open_store
from labelstore.cli.output import note, say, show_table
from labelstore.errors import InputError

_FORMATS = "parquet, jsonl, csv, image-folder, huggingface, cleanlab, crowd-kit or pylaia."


@app.command("export")
def export(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="New, empty or an older export.")],
    task: TaskOption = None,
    format: Annotated[str, typer.Option(metavar="NAME", help=_FORMATS)] = "parquet",
    min_agreement: Annotated[
        list[str] | None,
        typer.Option(metavar="[SPLIT=]X", help="Leave out items that agree less: 0.8, train=0.8."),
    ] = None,
    min_votes: Annotated[
        list[str] | None,
        typer.Option(metavar="[SPLIT=]N", help="Leave out items with fewer votes."),
    ] = None,
    where: Annotated[
        str | None,
        typer.Option(metavar="SQL", help="Keep the items that meet this in item_quality."),
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What train holds: consensus, assisted, nda, votes, ..."),
    ] = None,
    content: Annotated[
        bool, typer.Option("--content/--no-content", help="Images, texts and features.")
    ] = True,
) -> None:
    """Write train, val and test, with a manifest."""
    exported = open_store(context).export(
        folder,
        task=task,
        format=format,
        min_agreement=_thresholds("--min-agreement", min_agreement),
        min_votes=_thresholds("--min-votes", min_votes),
        where=where,
        labels=labels,
        content=content,
    )
    say(f"Exported task {exported.run.task} to {folder} (run {exported.run.id}).")
    rows = [
        [split, facts["items"], facts["rows"], _reasons(facts["removed"])]
        for split, facts in exported.manifest["splits"].items()
    ]
    show_table(["split", "items", "rows", "left out"], rows)
    for remark in exported.notes:
        note(remark)


def _thresholds(option: str, given: list[str] | None) -> dict[str, float] | None:
    """A split's own value wins over one for all."""
    for_all, by_split = {}, {}
    for part in ",".join(given).split(",") if given else ():
        split, _, text = part.rpartition("=")
        try:
            value = float(text)
        except ValueError:
            raise InputError(f"{option} {part}: give a number, or train=NUMBER.") from None
        if split:
            by_split[split.strip()] = value
        elif for_all:
            raise InputError(f"{option} has two values for every split. Write decimals as 0.8.")
        else:
            for_all = dict.fromkeys(("train", "val", "test"), value)
    return for_all | by_split or None


def _reasons(removed: dict[str, int]) -> str:
    return ", ".join(f"{n_items:,} {reason}" for reason, n_items in removed.items())
