"""The commands `export`, `queue` and `verdicts`."""

from pathlib import Path
from typing import Annotated

import typer

from labelstore.cli.app import DryRunOption, TaskOption, app, open_store
from labelstore.cli.output import count, note, say, show_table
from labelstore.cli.windows import expanded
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


@app.command("queue")
def queue(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help=".xlsx for a sheet, .json for Label Studio.")],
    task: TaskOption = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Only the N likeliest.")] = None,
) -> None:
    """Write the open flags to a file, for experts to fill in."""
    sent = open_store(context).queue(file, task=task, limit=limit)
    say(f"Wrote {count(sent.n_flags, 'flag')} to {file}.")
    for config in sent.files[1:]:
        note(f"Import it into a Label Studio project whose labelling set-up is {config}.")
    note("`labelstore verdicts FILE` records the answers.")


@app.command("verdicts")
def verdicts(
    context: typer.Context,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Sheets, or Label Studio's exports.")
    ],
    task: TaskOption = None,
    reviewer: Annotated[str | None, typer.Option(metavar="NAME", help="Who decided.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="If not UTF-8.")] = None,
    dry_run: DryRunOption = False,
) -> None:
    """Record the decisions in a queue that was filled in."""
    done = open_store(context).verdicts(
        *expanded(files), task=task, reviewer=reviewer, encoding=encoding, dry_run=dry_run
    )
    new = count(done.accepted + done.relabelled + done.removed, "decision")
    say(
        f"{'Would record' if dry_run else 'Recorded'} {new}: {done.accepted:,} accepted, "
        f"{done.relabelled:,} relabelled, {done.removed:,} removed."
    )
    for number, remark in [
        (done.overruling, "In place of another decision made since the queue went out"),
        (done.repeated, "Recorded before, and so left as they are now"),
        (done.blank, "Rows without a verdict"),
    ]:
        if number:
            say(f"  {remark}: {number:,}.")


def _thresholds(option: str, given: list[str] | None) -> dict[str, float] | None:
    """A value for one split overrides a value for all splits."""
    for_all: dict[str, float] = {}
    by_split: dict[str, float] = {}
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
