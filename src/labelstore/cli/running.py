"""`run`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from labelstore.cli.app import DeviceOption, app, open_store
from labelstore.cli.output import say

if TYPE_CHECKING:
    from labelstore.db.runs import Run

ClusterOption = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="A Dask scheduler for the heavy work this time, or local."
    ),
]


@app.command("run")
def run(
    context: typer.Context,
    steps: Annotated[list[str] | None, typer.Argument(metavar="[STEP]...")] = None,
    task: Annotated[str | None, typer.Option(metavar="NAME", help="Only this task.")] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="The consensus method. Saved.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model to train. Saved.")
    ] = None,
    device: DeviceOption = "auto",
    cluster: ClusterOption = None,
    force: Annotated[bool, typer.Option("--force", help="Also what is up to date.")] = False,
) -> None:
    """Run what is stale among aggregate, train and flag."""
    open_store(context).run(
        *steps or [],
        task=task,
        method=method,
        model=model,
        device=device,
        cluster=cluster,
        force=force,
        on_run=show_run,
    )


def show_run(finished: Run) -> None:
    message = "up to date." if finished.reused else finished.summary.get("message", "done.")
    say(f"{finished.task}, {finished.step}: " + message.replace("\n", "\n  "))
