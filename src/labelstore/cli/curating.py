"""`decide`, `annotators` and `classes`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Annotated

import typer

from labelstore.cli.app import DryRunOption, TaskOption, app, open_store
from labelstore.cli.output import count, say, show_rows

if TYPE_CHECKING:
    import pandas as pd

    from labelstore.steps.curate import Effect

annotators = typer.Typer(invoke_without_command=True, rich_markup_mode=None)
classes = typer.Typer(invoke_without_command=True, rich_markup_mode=None)
app.add_typer(annotators, name="annotators")
app.add_typer(classes, name="classes")

Names = Annotated[list[str], typer.Argument(metavar="NAME...")]


@app.command("decide")
def decide(
    context: typer.Context,
    item: str,
    accept: Annotated[bool, typer.Option("--accept", help="Its label is right.")] = False,
    label: Annotated[
        str | None, typer.Option(metavar="TEXT", help="This is its label; a,b for a set.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Keep it out of every split.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back its last decision.")] = False,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who decides. Else your login name.")
    ] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
    task: TaskOption = None,
) -> None:
    """Decide an item's label. A decision outranks votes and gold."""
    now = open_store(context).decide(
        item,
        accept=accept,
        label=label,
        remove=remove,
        undo=undo,
        reviewer=reviewer or os.environ.get("USER") or os.environ.get("USERNAME"),
        note=note,
        task=task,
    )
    say(f"{item}: {'removed' if remove else now or 'no label'}")


@annotators.callback()
def list_annotators(context: typer.Context, task: TaskOption = None) -> None:
    """List annotators, the likeliest spammers first; ban or unban them."""
    context.meta["task"] = task
    if context.invoked_subcommand is None:
        brief = ["task", "n_compared", "agreement_low", "agreement_high", "gold_votes"]
        _show_frame(open_store(context).annotators(task).drop(columns=brief))


@annotators.command("ban")
def ban(
    context: typer.Context, names: Names, task: TaskOption = None, dry_run: DryRunOption = False
) -> None:
    """Stop counting these annotators' votes, past and future."""
    task = task or context.meta["task"]
    show_effect(open_store(context).ban(*names, task=task, dry_run=dry_run), dry_run)


@annotators.command("unban")
def unban(
    context: typer.Context, names: Names, task: TaskOption = None, dry_run: DryRunOption = False
) -> None:
    """Count these annotators' votes again."""
    task = task or context.meta["task"]
    show_effect(open_store(context).unban(*names, task=task, dry_run=dry_run), dry_run)


@classes.callback()
def list_classes(context: typer.Context, task: TaskOption = None) -> None:
    """List classes; add, rename or merge them."""
    context.meta["task"] = task
    if context.invoked_subcommand is None:
        _show_frame(open_store(context).classes(task).drop(columns="task"))


@classes.command("add")
def add(
    context: typer.Context,
    name: str,
    before: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Its place in an ordinal task's order.")
    ] = None,
    task: TaskOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Add a class."""
    store, task = open_store(context), task or context.meta["task"]
    show_effect(store.add_class(name, before=before, task=task, dry_run=dry_run), dry_run)


@classes.command("rename")
def rename(
    context: typer.Context,
    old: str,
    new: str,
    task: TaskOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Rename a class. It keeps its number, and files may go on using the old name."""
    store, task = open_store(context), task or context.meta["task"]
    show_effect(store.rename_class(old, new, task=task, dry_run=dry_run), dry_run)


@classes.command("merge")
def merge(
    context: typer.Context,
    names: Names,
    into: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that stays. Else the last named.")
    ] = None,
    task: TaskOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Count votes for some classes as votes for another."""
    store, task = open_store(context), task or context.meta["task"]
    into = into or names.pop()
    show_effect(store.merge_classes(*names, into=into, task=task, dry_run=dry_run), dry_run)


@classes.command("undo")
def undo_edit(
    context: typer.Context, task: TaskOption = None, dry_run: DryRunOption = False
) -> None:
    """Take back the last add, rename or merge that still stands."""
    task = task or context.meta["task"]
    show_effect(open_store(context).undo_class_edit(task=task, dry_run=dry_run), dry_run)


def show_effect(effect: Effect, dry_run: bool) -> None:
    say(f"{'Dry run' if dry_run else 'Done'}: {effect.description}.")
    if effect.labels_changed is not None and effect.items_left_without_votes is not None:
        changed, lost = ("would change", "would lose") if dry_run else ("changed", "lost")
        say(
            f"{count(effect.labels_changed, 'label')} {changed}, and "
            f"{count(effect.items_left_without_votes, 'item')} {lost} every vote."
        )


def _show_frame(frame: pd.DataFrame) -> None:
    if frame.empty:
        say("None.")
    show_rows(frame.dropna(axis="columns", how="all").to_dict("records"))
