"""`review` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

from labelstore.cli import interrupted
from labelstore.cli.app import app, open_store
from labelstore.cli.output import note, say


@app.command("review")
def review(
    context: typer.Context,
    task: Annotated[str | None, typer.Option(metavar="NAME", help="The task to start on.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but this machine's own gets a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(
            metavar="SECRET",
            envvar="LABELSTORE_TOKEN",
            help="Reviewers need this. Else one is made where one is required.",
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A further name by which the page is reached."),
    ] = None,
) -> None:
    """Serve the page on which people decide on flagged labels."""

    def announce(link: str) -> None:
        say(link)
        note("Open that link to review. Ctrl+C stops the server.")

    interrupted.stop_also_on_sigterm()  # so that saves under way finish
    open_store(context).review(
        task=task, host=host, port=port, token=token, allow_host=allow_host or [], on_ready=announce
    )


@app.command("report")
def report(
    context: typer.Context,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("report.html"),
    task: Annotated[str | None, typer.Option(metavar="NAME", help="Only this task.")] = None,
) -> None:
    """Write one self-contained HTML report on labels, annotators and models."""
    say(f"Wrote {open_store(context).report(output, task=task)}.")
