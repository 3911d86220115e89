"""The Typer application, and the options that commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import labelstore

if TYPE_CHECKING:
    from labelstore.store import Store

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

TaskOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Needed only when the store has several tasks.")
]
DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")
]
DeviceOption = Annotated[
    str, typer.Option(metavar="DEVICE", help="Where models run this time: auto, cpu or cuda[:N].")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"labelstore {labelstore.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    store: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The store. Else LABELSTORE_STORE, else ./labels."),
    ] = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """The database for noisy labels. To see it work, try `labelstore demo`."""
    context.obj = store


def open_store(context: typer.Context) -> Store:
    return labelstore.open(context.obj)
