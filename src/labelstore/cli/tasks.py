"""`tasks`, and `annotators forget`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from labelstore.cli.app import app, open_store
from labelstore.cli.curating import annotators
from labelstore.cli.output import say, show_rows

if TYPE_CHECKING:
    from labelstore.upkeep.erasing import Erased

tasks = typer.Typer(invoke_without_command=True, rich_markup_mode=None)
app.add_typer(tasks, name="tasks")


@tasks.callback()
def list_tasks(context: typer.Context) -> None:
    """List tasks; rename or delete one."""
    if context.invoked_subcommand is None:
        sizes = open_store(context).task_sizes()
        if not sizes:
            say("None.")
        show_rows([vars(size) for size in sizes])


@tasks.command("rename")
def rename(context: typer.Context, old: str, new: str) -> None:
    """Give a task another name, in the settings and their jobs too. No result changes."""
    open_store(context).rename_task(old, new)
    say(f"Renamed the task {old!r} to {new!r}.")


@tasks.command("delete")
def delete(
    context: typer.Context,
    name: str,
    yes: Annotated[
        bool, typer.Option("--yes", help="Do it. Without this, say what would go.")
    ] = False,
) -> None:
    """Erase a task from every file of the store. This cannot be undone."""
    _show(open_store(context).delete_task(name, yes=yes))


@annotators.command("forget")
def forget(
    context: typer.Context,
    name: str,
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only in this task. Else in all.")
    ] = None,
) -> None:
    """Replace a name by a random one in every file of the store. The votes stay."""
    forgotten = open_store(context).forget(name, task=task or context.meta["task"])
    _show(forgotten)
    if forgotten.remains_in:
        say(f"The name also stands in these, left as they are: {', '.join(forgotten.remains_in)}.")


def _show(erased: Erased) -> None:
    say(f"{erased.description}.")
    if erased.backup_removed:
        say("The store's backup of its older format was removed too.")
    say("Your own backups, exports and input files are untouched.")
