"""`attach` and `detach`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from labelstore.cli.app import TaskOption, app, open_store
from labelstore.cli.importing import Encoding, Item, Sheet
from labelstore.cli.output import count, note, say


def _column(holding: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"The column of {holding}, or none.")


@app.command("attach")
def attach(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="A folder of images named by item, or a table.")],
    task: TaskOption = None,
    item: Item = None,
    image: Annotated[str | None, _column("images' bytes or paths")] = None,
    text: Annotated[str | None, _column("texts")] = None,
    features: Annotated[
        str | None, typer.Option(metavar="COLUMNS", help="Numeric columns: names or patterns.")
    ] = None,
    group: Annotated[str | None, _column("groups that a split keeps together")] = None,
    split: Annotated[str | None, _column("train, val or test")] = None,
    predictions: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The table is this model's probability of each class."),
    ] = None,
    out_of_sample: Annotated[
        bool,
        typer.Option("--out-of-sample", help="No item was scored by a model trained on it."),
    ] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Attach the good rows; list the rest.")
    ] = False,
) -> None:
    """Add items' images, texts or features, or a model's predictions."""
    options = {name: value for name, value in context.params.items() if name != "path"}
    attached = open_store(context).attach(path, **options)
    say(attached.source)
    for what, n_items in attached.given.items():
        had = n_items - attached.changed[what]
        if had < n_items:
            already = f", besides {had:,} that had them" if had else ""
            say(f"  Attached {what} to {count(n_items - had, 'item')}{already}.")
        if what in attached.mended:
            say(f"  Mended the damaged {what} of {count(attached.mended[what], 'item')}.")
        elif had == n_items:
            say(f"  Nothing new: the {what} of {count(n_items, 'item')} are already attached.")
    if attached.n_new_items:
        say(f"  New, with no votes yet: {count(attached.n_new_items, 'item')}.")
    for remark in attached.notes:
        note(f"  {remark}")
    if attached.set_aside:
        say(f"  Set aside: {len(attached.set_aside):,}.")
        note("\n".join(f"    {fault}" for fault in attached.set_aside))


@app.command("detach")
def detach(
    context: typer.Context,
    what: Annotated[str, typer.Argument(help="images, texts, features, or an attached model.")],
    task: TaskOption = None,
) -> None:
    """Take one form of content away from all of a task's items."""
    say(f"Detached {what} from {count(open_store(context).detach(what, task=task), 'item')}.")
