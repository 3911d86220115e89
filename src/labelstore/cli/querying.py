"""The command `sql`."""

from __future__ import annotations

import io
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labelstore.cli.app import app, open_store
from labelstore.cli.output import count, note, say, show_table
from labelstore.cli.windows import broken_pipe
from labelstore.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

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
    store, query = open_store(context), sys.stdin.read() if query == "-" else query
    format = format and format.lower()
    output = output and store.output_path(output)
    if format == "table" or not (format or output):
        _show(store.arrow(query), output)
    elif output:
        note(f"Wrote {count(store.write_sql(query, output, format), 'row')} to {output}.")
    elif not sys.stdout.isatty():
        with broken_pipe():
            store.write_sql(query, sys.stdout.buffer, format)
    elif format == "parquet":
        raise InputError("Parquet is not for reading on a terminal. Pass --output FILE.")
    else:
        store.write_sql(query, text := io.BytesIO(), format)
        say(text.getvalue().decode().removesuffix("\n"))


def _show(result: pa.Table, output: Path | None) -> None:
    from labelstore.exporters.tables import readable
    from labelstore.exporters.whole_file import replacing

    cut_short = sys.stdout.isatty() and not output
    shown = result[:_ROWS_ON_A_TERMINAL] if cut_short else result
    rows = readable(shown)
    if output:
        with replacing(output) as file, redirect_stdout(text := io.StringIO()):
            show_table(result.column_names, rows)
            file.write(text.getvalue().encode())
        return
    show_table(result.column_names, rows)
    if len(shown) < len(result):
        note(f"The first {len(shown):,} of {count(len(result), 'row')}. --output writes them all.")
