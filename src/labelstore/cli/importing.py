"""`import` and `gold`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labelstore.cli.app import DryRunOption, TaskOption, app, open_store
from labelstore.cli.curating import show_effect
from labelstore.cli.output import count, note, say, show_rows
from labelstore.cli.windows import expanded
from labelstore.errors import InputError

if TYPE_CHECKING:
    from labelstore.steps.ingest import Imported


def _text(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


Item = Annotated[str | None, _text("COLUMN", "The column of items.")]
Label = Annotated[str | None, _text("COLUMN", "The column of answers.")]
Encoding = Annotated[str | None, _text("NAME", "The file's encoding, if it is not UTF-8.")]
Sheet = Annotated[str | None, _text("NAME", "The sheet of a workbook.")]
Delimiter = Annotated[str | None, _text("TEXT", "What stands between the classes in one cell.")]
Case = Annotated[str | None, _text("fold|keep", "Whether Cat and cat are one class. Remembered.")]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Import the good rows; list the rest.")]


@app.command("import")
def import_(
    context: typer.Context,
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE...")] = None,
    task: Annotated[str | None, _text("NAME", "The task to add to, or to make.")] = None,
    kind: Annotated[
        str | None, _text("KIND", "For a new task: class, ordinal, multilabel or text.")
    ] = None,
    item: Item = None,
    annotator: Annotated[str | None, _text("COLUMN", "The column of annotators, or none.")] = None,
    label: Label = None,
    time: Annotated[str | None, _text("COLUMN", "The column of times, or none.")] = None,
    gold: Annotated[str | None, _text("COLUMN", "The column of known answers, or none.")] = None,
    classes: Annotated[
        str | None, _text("A,B,C", "Every class, in order. Any other is then an error.")
    ] = None,
    source: Annotated[str | None, _text("human|machine", "Who gave these answers.")] = None,
    format: Annotated[str | None, _text("NAME", "The format, if it is not recognised.")] = None,
    question: Annotated[str | None, _text("NAME", "The question to take, of several.")] = None,
    workflow: Annotated[str | None, _text("ID[@VERSION]", "A Zooniverse workflow.")] = None,
    annotators: Annotated[
        str | None, _text("COLUMNS", "A wide sheet's annotators: names or patterns.")
    ] = None,
    annotator_from_file: Annotated[
        bool, typer.Option("--annotator-from-file", help="Each file is one annotator's.")
    ] = False,
    suggestions: Annotated[
        bool, typer.Option("--suggestions", help="Take a model's suggestions as machine votes.")
    ] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
    delimiter: Delimiter = None,
    dates: Annotated[str | None, _text("ORDER", "day-first or month-first.")] = None,
    rows: Annotated[
        str | None, _text("new|cumulative", "Whether files repeat earlier rows. Remembered.")
    ] = None,
    case: Case = None,
    skip_bad: SkipBad = False,
    dry_run: DryRunOption = False,
    undo: Annotated[int | None, _text("BATCH", "Retract an earlier import.")] = None,
) -> None:
    """Add votes from tables or a platform's exports."""
    store = open_store(context)
    if undo is not None:
        if files:
            raise InputError("Give either files or --undo BATCH.")
        show_effect(store.undo_import(undo, dry_run=dry_run), dry_run)
        return
    options = {name: context.params[name] for name in context.params.keys() - {"files", "undo"}}
    for imported in store.import_(*expanded(files or []), **options):
        _show(imported, dry_run)


@app.command("gold")
def gold_(
    context: typer.Context,
    file: Path,
    task: TaskOption = None,
    item: Item = None,
    label: Label = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    delimiter: Delimiter = None,
    case: Case = None,
    skip_bad: SkipBad = False,
    dry_run: DryRunOption = False,
) -> None:
    """Add known answers, which outrank the votes."""
    options = {name: value for name, value in context.params.items() if name != "file"}
    _show(open_store(context).gold(file, **options), dry_run)


def _show(imported: Imported, dry_run: bool) -> None:
    mapping = ", ".join(f"{k} = {v}" for k, v in imported.mapping.items() if k != "format")
    say(f"{imported.file} ({imported.format}{': ' if mapping else ''}{mapping})")
    say(f"  {_what_was_added(imported, dry_run)}")
    if imported.n_old and imported.batch:
        say(f"  Already in the store: {count(imported.n_old, 'annotation')}.")
    if imported.excluded:
        say(f"  Not counted: {', '.join(f'{n:,} {why}' for why, n in imported.excluded.items())}.")
    if imported.new_classes:
        say(f"  New classes: {_some(imported.new_classes)}.")
    elif dry_run and imported.classes:
        say(f"  Classes: {_some(imported.classes)}.")
    if dry_run:
        show_rows(imported.first_rows)
    for remark in imported.notes:
        note(f"  {remark}")
    if imported.set_aside:
        say(f"  Set aside: {count(len(imported.set_aside), 'row')}.")
        note("\n".join(f"    {row}" for row in imported.set_aside))


def _what_was_added(imported: Imported, dry_run: bool) -> str:
    if imported.batch is None:
        if imported.identical_to:
            return f"Nothing new: this file is already imported, as batch {imported.identical_to}."
        return "Nothing new: the store has all of it already."
    added = []
    if imported.n_added:
        who = count(imported.n_annotators, "annotator") if imported.n_annotators else "anonymous"
        items = count(imported.n_items, "item")
        added.append(f"{count(imported.n_added, 'annotation')} ({items}, {who})")
    if imported.n_gold:
        added.append(count(imported.n_gold, "gold answer"))
    added = added or ["only gold that the store had already"]
    where = f"{' and '.join(added)} to the {imported.kind} task {imported.task!r}"
    return f"Would add {where}." if dry_run else f"Added {where}, as batch {imported.batch}."


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 30:,} more" if len(names) > 30 else ""
    return ", ".join(repr(n) if "," in n or "\n" in n else n for n in names[:30]) + more
