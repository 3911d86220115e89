"""Changing the text of labelstore.toml, with its comments kept."""

import re
import textwrap
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic.fields import FieldInfo

from labelstore.settings import Settings, TaskSettings

_HEADING = "labelstore's settings. A setting behind # shows its default, or an example."
_TASKS_COMMENTED = 5  # every command reads the file, and a task's comments are 80 lines


def with_values(text: str, task: str | None, values: Mapping[str, Any]) -> str:
    """Set values of the store, or of a task. What is missing is first written with comments."""
    text = text or "\n".join([f"# {_HEADING}", *_commented(Settings.model_fields), ""])
    if task is not None and task not in (tasks := tomllib.loads(text).get("tasks", {})):
        comments = _commented(TaskSettings.model_fields) if len(tasks) < _TASKS_COMMENTED else []
        text = "\n".join([text, header(task), *comments, ""])
    if values:
        document = _document(_uncommented(text, task, values))
        own = document if task is None else document["tasks"][task]
        own.update({name: _inline(value) for name, value in values.items()})
        text = document.as_string()
    return text


def without_task(text: str, task: str) -> str:
    document = _document(text)
    document.get("tasks", {}).pop(task, None)
    return str(document.as_string())


def without_database(text: str) -> str:
    document = _document(text)
    document.pop("database", None)
    return str(document.as_string())


def with_task_renamed(text: str, old: str, new: str) -> str:
    """Its section moves to the end, and the jobs that name it follow."""
    document = _document(without_task(text, new))
    if old in document.get("tasks", {}):
        document["tasks"][new] = document["tasks"].pop(old)
    for job in document.get("jobs", {}).values():
        for place, name in enumerate(job.get("tasks", [])):
            if name == old:
                job["tasks"][place] = new
        for options in [job.get("import_options", {}), *job.get("exports", [])]:
            if options.get("task") == old:
                options["task"] = new
    return str(document.as_string())


def header(task: str) -> str:
    import tomlkit

    return f"[tasks.{tomlkit.key(task).as_string()}]"


def example(name: str, field: FieldInfo) -> str:
    """A setting's line, with its example or else its default."""
    import tomlkit

    value = field.examples[0] if field.examples else field.default
    return tomlkit.dumps({name: value}).strip()


def _uncommented(text: str, task: str | None, names: Iterable[str]) -> str:
    """A new value takes the place of its example, below its explanation."""
    before, line, rest = text.partition(f"\n{header(task)}\n") if task else ("", "", text)
    section, bracket, after = rest.partition("\n[")
    present = tomllib.loads(text)["tasks"][task] if task else tomllib.loads(text)
    for name in set(names) - set(present):
        section = re.sub(rf"^# {name} = .*$", f"{name} = 0", section, count=1, flags=re.MULTILINE)
    return before + line + section + bracket + after


def _inline(value: Any) -> Any:
    """A dictionary is written inline, since a [table] would capture the settings after it."""
    import tomlkit

    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table


def _document(text: str) -> Any:
    import tomlkit

    return tomlkit.parse(text)


def _commented(fields: Mapping[str, FieldInfo]) -> Iterator[str]:
    for name, field in fields.items():
        if field.description:
            yield ""
            yield from (f"# {line}" for line in textwrap.wrap(field.description, 98))
            yield from (f"# {line}" for line in example(name, field).splitlines())
