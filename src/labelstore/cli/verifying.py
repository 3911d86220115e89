"""`verify`."""

from pathlib import Path
from typing import Annotated

import typer

from labelstore.cli.app import app, open_store
from labelstore.cli.output import note, say


@app.command("verify")
def verify(
    context: typer.Context,
    repair: Annotated[
        bool, typer.Option("--repair", help="Restore what is damaged, and say what is lost.")
    ] = False,
    backup: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="A copy of this store to repair from.")
    ] = None,
) -> None:
    """Check the settings, database, content and weights. Exit with 1 on damage."""
    found = open_store(context).verify(repair=repair, backup=backup)
    for heading, sentences in vars(found).items():
        if sentences:
            say("\n  ".join([f"{heading.capitalize()}:", *sentences]))
    if found.damage:
        if not any("--repair" in sentence for sentence in found.damage):
            note("`labelstore verify --repair` mends this. Add --backup FOLDER if you have one.")
        raise typer.Exit(1)
    if found.mended and not found.lost:
        say("Nothing is lost.")
    say("The store is whole.")
