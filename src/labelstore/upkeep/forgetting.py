"""Replacing a person's name by a random one, wherever the store has written it."""

import json
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from labelstore.db import events, forgotten, jobs, rewriting, runs, schema
from labelstore.db.content import PREDICTIONS
from labelstore.db.events import Event, Upkeep
from labelstore.db.schema import content, records, review
from labelstore.db.schema.jobs import job_runs
from labelstore.db.schema.models import trainings
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine import running, waiting
from labelstore.engine.mentions import Name
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError, LabelstoreError
from labelstore.kernels.coding import tidy
from labelstore.progress import log
from labelstore.steps import aggregate
from labelstore.upkeep import erasing
from labelstore.upkeep.erasing import Erased

_NAMES_ANNOTATORS = re.compile("Annotators who agree|Where no person voted")
"""The lines of aggregate's message that do. In any other line a short name is a figure or word."""
_UNALTERED = {
    "annotators' names": records.annotators.c.name,
    "reviewers' names": records.decisions.c.reviewer,
    "tasks' names": records.tasks.c.name,
    "item ids": records.items.c.name,
    "groups": records.item_groups.c.group_name,
    "labels": records.values.c.label,
    "answers as typed": records.annotations.c.raw,
    "platform ids": records.annotations.c.platform_id,
    "attached text or image links": content.attachments.c.text,
}


@dataclass(frozen=True, kw_only=True)
class Forgotten(Erased):
    new_name: str | None
    """None if this only finished an erasure that was cut short."""
    tasks: list[str]
    remains_in: list[str]
    """Where the name also stands, in data that the store must not alter."""


def forget(workspace: Workspace, given: str, task_name: str | None) -> Forgotten:
    old, new = tidy(given), f"forgotten-{secrets.token_hex(6)}"
    if not old:
        raise InputError("Give the name to forget.")
    with erasing.alone(workspace):
        workspace.tasks([task_name] if task_name else None)
        change = partial(_replace, workspace, task_name, old, new)
        changed, outdated, remains_in = waiting.when_idle(workspace, None, change)
        if not changed and not erasing.is_unfinished(workspace):
            where = f"Task {task_name!r}" if task_name else "The store"
            raise InputError(f"{where} has no annotator or reviewer {old!r}. Check its spelling.")
        had_backup = erasing.clear_files(workspace)
    _aggregate(workspace, outdated)
    done = f"{old!r} is now {new}, in {', '.join(map(repr, changed))}"
    return Forgotten(
        done if changed else f"No annotator is called {old!r}. Finished an earlier erasure",
        had_backup,
        new_name=new if changed else None,
        tasks=changed,
        remains_in=remains_in,
    )


def _aggregate(workspace: Workspace, tasks: list[Task]) -> None:
    """Kernels take annotators in an order that follows from their names."""
    with workspace.db.in_one_go():
        for task in tasks:
            try:
                running.run(workspace, task, aggregate.STEP)
            except LabelstoreError as error:  # the name is gone all the same
                log.warning("The labels of %r wait for the next run. %s", task.name, error)


def _replace(
    workspace: Workspace, task_name: str | None, old: str, new: str, session: Session
) -> tuple[list[str], list[Task], list[str]]:
    """The tasks that had the name, those whose labels were up to date, and where it remains."""
    every = [task for task in workspace.listed(session) if task_name in (None, task.name)]
    ids, reviewed = forgotten.annotator_ids(session, old), forgotten.tasks_reviewed(session, old)
    theirs = [task for task in every if task.id in ids or task.id in reviewed]
    name = Name(old, new, rewriting.containing(session, records.annotators.c.name, old))
    if not theirs:
        return [], [], _remains(workspace, session, name)
    fresh = [t for t in theirs if t.id in ids and not aggregate.STEP.is_stale(session, t)]
    for task in theirs:
        events.record(session, task, Event.FORGET if task.id in ids else Upkeep.FORGET, new)
        if task.id in ids:
            forgotten.rename(session, task, ids[task.id], new)
            own = {"task_id": [task.id], "annotator_id": [ids[task.id]]}
            rewriting.rewrite(session, records.annotations.c.platform_id, name.in_id, **own)
    _in_tasks(session, name, [task.id for task in (theirs if name.is_short else every)])
    paths = jobs.erase_files(session, lambda file: name.in_path(file.path) != file.path)
    rewriting.rewrite(session, job_runs.c.message, partial(_in_message, name))
    rewriting.rewrite(session, job_runs.c.error, name.in_prose)
    remains_in = _remains(workspace, session, name)
    remains_in += [f"the name of {path}" for path in paths if (workspace.folder / path).exists()]
    erasing.mark(workspace)
    return [task.name for task in theirs], fresh, remains_in


def _in_tasks(session: Session, name: Name, task_ids: list[int]) -> None:
    rewrite = partial(rewriting.rewrite, session, task_id=task_ids)
    detail = records.events.c.detail
    rewrite(detail, name.in_list, kind=[Event.BAN.value, Event.UNBAN.value])
    rewrite(detail, name.in_path, kind=[Event.VOTES.value, Event.GOLD.value])
    rewrite(records.decisions.c.reviewer, name.in_whole)
    rewrite(review.claims.c.reviewer, name.in_whole)
    rewrite(records.decisions.c.note, name.in_prose)
    rewrite(records.tasks.c.import_memory, partial(_in_memory, name))

    # Only an attached model has a name that a user chose, and each has left an event.
    models = rewrite(
        detail, lambda model: name.in_id(name.in_whole(model)), kind=[Event.PREDICTIONS.value]
    )
    if models:
        models |= {PREDICTIONS + old: PREDICTIONS + new for old, new in models.items()}
        for table in schema.whole().tables.values():
            for column in table.columns:
                if column.name in ("model", "main", "slot"):
                    rewrite(column, lambda text: models.get(text, text))
        rewrite(trainings.c.verdict, name.in_prose)
    for column in (records.runs.c.inputs, records.runs.c.summary):
        rewrite(column, partial(_in_run, name, models))
    rewrite(records.runs.c.error, name.in_prose)


def _in_memory(name: Name, text: str) -> str:
    memory = json.loads(text)
    mappings = {format: name.in_mapping(one) for format, one in memory.get("mappings", {}).items()}
    return json.dumps(memory | {"mappings": mappings}) if mappings else text


def _in_run(name: Name, models: dict[str, str], text: str) -> str:
    def changed(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {models.get(k, k): changed(inner, k) for k, inner in value.items()}
        if isinstance(value, list):
            return [changed(inner, key) for inner in value]
        if not isinstance(value, str):
            return value
        return by_key[key](value) if key in by_key else models.get(value, value)

    in_message = partial(_in_message, name)
    by_key: dict[str, Callable[[str], str]] = {
        "copies": name.in_whole,
        "folder": name.in_path,
        "message": in_message,
        "notes": in_message,
    }
    before = json.loads(text)
    after = changed(before, "")
    return text if after == before else runs.as_json(after)


def _in_message(name: Name, message: str) -> str:
    """For the store's own account of a run or a job."""

    def changed(line: str) -> str:
        if _NAMES_ANNOTATORS.match(line):
            return "" if name.is_in(line) else line
        return name.in_path(line) if name.is_short else name.in_prose(line)

    return "\n".join(new for line in message.split("\n") if (new := changed(line)) or not line)


def _remains(workspace: Workspace, session: Session, name: Name) -> list[str]:
    def holds(text: str) -> bool:
        return text == name.old if name.is_short else name.is_in(text)

    found = [
        what
        for what, column in _UNALTERED.items()
        if any(map(holds, rewriting.containing(session, column, name.old)))
    ]
    in_settings = holds(workspace.settings_file.text())
    return found + [workspace.settings_path.name] * in_settings
