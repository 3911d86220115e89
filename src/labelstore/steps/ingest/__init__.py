"""The import step: read files, encode their rows with no lock held, and append them at once."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from labelstore import importers, plugins
from labelstore.class_list import ClassList
from labelstore.db import classes, events, tasks
from labelstore.db.events import Event
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine.workspace import Workspace, check_settings, only
from labelstore.errors import InputError
from labelstore.importers import ReadOptions
from labelstore.kernels.coding import tidy
from labelstore.protocols.kind import AnswerForm, Kind, implied_kind
from labelstore.steps.ingest import appending, doubts, files, rows
from labelstore.steps.ingest.appending import Imported
from labelstore.steps.ingest.rows import Encoded

__all__ = ["ImportOptions", "Imported", "add"]

FIRST_TASK = "default"
_CHOICES = {"source": ("human", "machine"), "rows": ("new", "cumulative"), "case": ("fold", "keep")}


@dataclass(frozen=True)
class ImportOptions:
    read: ReadOptions = field(default_factory=ReadOptions)
    task: str | None = None
    kind: str | None = None
    classes: Sequence[str] | None = None
    source: str | None = None
    rows: str | None = None
    case: str | None = None
    dry_run: bool = False

    @classmethod
    def of(cls, *, classes: Sequence[object] | None = None, **keywords: Any) -> "ImportOptions":
        """Build the options from keywords. `classes` may be one string of names and commas."""
        if isinstance(classes, str):
            classes = next(csv.reader([classes], skipinitialspace=True), [])
        own = {each.name: keywords.pop(each.name) for each in fields(cls) if each.name in keywords}
        names = None if classes is None else [str(name) for name in classes]
        return cls(ReadOptions(**keywords), classes=names, **own)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"--{name} takes {' or '.join(choices)}.")
        if self.task is not None:
            tasks.check_name(self.task)

    @property
    def is_gold(self) -> bool:
        return self.read.format == "gold"


@dataclass(frozen=True)
class _State:
    """The stored facts that encoding depends on. If they change, the files are encoded again."""

    name: str
    task: Task | None = None
    classes: ClassList = field(default_factory=ClassList)
    memory: dict[str, Any] = field(default_factory=dict)


def add(workspace: Workspace, sources: Sequence[Any], options: ImportOptions) -> list[Imported]:
    """Import all the files or none. A source is a path, a pandas frame or an Arrow table."""
    if not sources:
        raise InputError("Name at least one file to import.")
    if options.dry_run and not options.is_gold and not workspace.exists():
        with TemporaryDirectory() as scratch:
            return _add(Workspace(Path(scratch), url=""), sources, options)
    return _add(workspace, sources, options)


def _add(workspace: Workspace, sources: Sequence[Any], options: ImportOptions) -> list[Imported]:
    state = _State(options.task or FIRST_TASK)
    if workspace.exists() or options.is_gold:
        with workspace.db.read() as session:
            state = _state(workspace, session, options)
    while True:
        kind, encoded = _encode(sources, state, options)
        pa.default_memory_pool().release_unused()  # The database needs this memory next.
        workspace.create()
        database = workspace.db
        with database.rehearse() if options.dry_run else database.write(publish=True) as session:
            if state.task:  # Without this, a task just renamed or deleted would be made again.
                tasks.require_current(session, state.task)
            # Another import may have made the task, or added classes, while these were encoded.
            state, encoded_for = _state(workspace, session, options), state
            if state != encoded_for:
                continue
            task = _task(workspace, session, state, kind, encoded[-1].answers.classes)
            policy = options.rows or state.memory.get("rows")
            known = [state.classes, *(file.answers.classes for file in encoded)]
            imported = [
                appending.append(session, task, file, before, policy)
                for file, before in zip(encoded, known, strict=False)
            ]
            _remember(session, task, state, options, imported)
        if not options.dry_run:
            workspace.configure(task)
        return imported


def _state(workspace: Workspace, session: Session, options: ImportOptions) -> _State:
    every = workspace.listed(session)
    is_new = options.task not in [task.name for task in every] if options.task else not every
    if is_new and not options.is_gold:
        return _State(options.task or FIRST_TASK)
    task = only(every, options.task)
    return _State(task.name, task, classes.read(session, task), tasks.import_memory(session, task))


def _encode(
    sources: Sequence[Any], state: _State, options: ImportOptions
) -> tuple[Kind, list[Encoded]]:
    memory = {} if options.is_gold else state.memory.get("mappings", {})
    kind = _known_kind(state, options)
    is_implied = kind is None
    if is_implied and len(sources) > 1:
        # Single values fit every form, so a file that shows another form decides for all.
        forms = (importers.read(source, options.read, memory).form for source in sources)
        kind = next((implied_kind(form) for form in forms if form is not AnswerForm.ONE), None)
    read_options = replace(options.read, form=kind.answer_form if kind else None)
    case = options.case or state.memory.get("case")
    encoded: list[Encoded] = []
    for source in sources:
        file, votes, gold = files.read(source, read_options, memory, options.source)
        memory = importers.remember(memory, file.reading.mapping)
        kind = kind or implied_kind(file.reading.form)
        class_list = encoded[-1].answers.classes if encoded else _declared(kind, state, options)
        encoded.append(rows.encode(file, votes, gold, kind, class_list, case))
        doubts.note_similar_names(encoded[-1])
        if is_implied:
            file.reading.notes.extend(kind.check_first_file(doubts.first_file(encoded[-1])))
    assert kind is not None
    return kind, rows.expanded(encoded)


def _known_kind(state: _State, options: ImportOptions) -> Kind | None:
    """The kind that the user asked for, or else the task's. None leaves it to the files."""
    asked = plugins.KINDS.load(options.kind) if options.kind else None
    if state.task is None:
        return asked
    if asked and not state.task.kind.can_become(asked):
        raise InputError(
            f"Task {state.name!r} has {state.task.kind.name} labels, so it cannot take "
            f"--kind {asked.name}. Import into a new task with --task NAME."
        )
    return asked or state.task.kind


def _declared(kind: Kind, state: _State, options: ImportOptions) -> ClassList:
    if options.classes is None:
        return state.classes
    return kind.declare_classes(state.classes, [tidy(name) for name in options.classes])


def _task(
    workspace: Workspace, session: Session, state: _State, kind: Kind, class_list: ClassList
) -> Task:
    task = state.task or tasks.create(
        session, state.name, kind, workspace.settings.task(state.name)
    )
    task = replace(task, kind=kind)
    check_settings(task)
    tasks.update(session, task, kind=kind.name)
    if classes.save(session, task, class_list):
        events.record(session, task, Event.CLASS_ADD)
    return task


def _remember(
    session: Session, task: Task, state: _State, options: ImportOptions, imported: list[Imported]
) -> None:
    said = {"rows": options.rows, "case": options.case}
    memory: dict[str, Any] = state.memory | {name: value for name, value in said.items() if value}
    for file in [] if options.is_gold else imported:
        memory["mappings"] = importers.remember(memory.get("mappings", {}), file.mapping)
    tasks.update(session, task, import_memory=json.dumps(memory))
