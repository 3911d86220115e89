"""`sql`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from labelstore.cli.app import app, open_store
from labelstore.cli.output import count, note, show_table
from labelstore.errors import InputError

_ROWS_ON_A_TERMINAL = 1_000


@app.command("sql")
def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="One SELECT, or - to read it from standard input.")],
    format: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="table, csv, json, jsonl or parquet. Else by --output."),
    ] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here.")] = None,
) -> None:
    """Query the views, read-only."""
    result = open_store(context).arrow(sys.stdin.read() if query == "-" else query)
    shown = result[:_ROWS_ON_A_TERMINAL] if sys.stdout.isatty() else result
    show_table(result.column_names, list(zip(*(c.to_pylist() for c in shown.columns), strict=True)))
    if len(shown) < len(result):
        note(f"The first {len(shown):,} of {count(len(result), 'row')}. --output writes them all.")
