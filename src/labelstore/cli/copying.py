"""`copy`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from labelstore.cli.app import app, open_store
from labelstore.cli.output import count, note, say


@app.command("copy")
def copy(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    database: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An empty PostgreSQL database for the tables."),
    ] = None,
) -> None:
    """Back up the store while it is in use, or move it between DuckDB and PostgreSQL."""
    copied = open_store(context).copy(folder, database=database)
    tables = f"at {copied.database}" if copied.database else "in DuckDB"
    say(f"Copied {count(len(copied.tasks), 'task')} to {copied.folder}, with the tables {tables}.")
    if os.environ.get("LABELSTORE_DATABASE"):
        note("Unset LABELSTORE_DATABASE to open the copy: it overrules a store's settings.")
