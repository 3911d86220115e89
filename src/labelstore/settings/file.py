"""Reading labelstore.toml, and writing it with its comments kept."""

import textwrap
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from labelstore.errors import InputError
from labelstore.files import flush
from labelstore.settings import Settings, TaskSettings
from labelstore.settings.nights import JobSettings

_HEADING = "labelstore's settings. A setting behind # shows its default, or an example."
_TASKS_COMMENTED = 5  # every command reads the file, and a task's comments are 80 lines


def read(path: Path) -> Settings:
    """The file's settings, or the defaults where there is no file."""
    try:
        return _parsed(_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except ValidationError as error:
        raise InputError(f"{path}: {_explained(error)}") from None


def save(path: Path, task: str | None = None, **values: Any) -> None:
    """Set values of the store, or of a task. What is missing is first written with comments."""
    import tomlkit

    before = _text(path)
    text = before or "\n".join([f"# {_HEADING}", *_commented(Settings.model_fields), ""])
    if task is not None and task not in (tasks := tomllib.loads(text).get("tasks", {})):
        header = f"[tasks.{tomlkit.key(task).as_string()}]"
        comments = _commented(TaskSettings.model_fields) if len(tasks) < _TASKS_COMMENTED else []
        text = "\n".join([text, header, *comments, ""])
    if values:
        document: Any = tomlkit.parse(text)
        (document if task is None else document["tasks"][task]).update(values)
        text = tomlkit.dumps(document)
    if text != before:
        draft = path.with_name(f".{path.name}.new")
        draft.write_text(text, encoding="utf-8")
        flush(draft)
        draft.replace(path)


def example(name: str, field: FieldInfo) -> str:
    """A setting's line, with its example or else its default."""
    import tomlkit

    value = field.examples[0] if field.examples else field.default
    return tomlkit.dumps({name: value}).strip()


@lru_cache(1)
def _parsed(text: str) -> Settings:
    """Every step of every task reads the file, which grows with the tasks."""
    return Settings.model_validate(tomllib.loads(text))


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def _commented(fields: Mapping[str, FieldInfo]) -> Iterator[str]:
    for name, field in fields.items():
        if field.description:
            yield ""
            yield from (f"# {line}" for line in textwrap.wrap(field.description, 98))
            yield from (f"# {line}" for line in example(name, field).splitlines())


def _explained(error: ValidationError) -> str:
    first = error.errors()[0]
    place = [str(part) for part in first["loc"]]
    if first["type"] != "extra_forbidden":
        # Past a setting's name, pydantic names the alternatives of its type.
        setting = ".".join(place[:3] if place[:1] in (["tasks"], ["jobs"]) else place)
        return f"{setting} = {first['input']!r}: {first['msg']}."
    name = place[-1]
    if len(place) == 1 and name in TaskSettings.model_fields:
        return f"{name} is a setting of a task. Move it under that task's [tasks.NAME] line."
    if len(place) > 1 and name in Settings.model_fields:
        return f"{name} is a setting of the store. Move it above the first [...] line."
    known = {"tasks": TaskSettings.model_fields, "jobs": JobSettings.model_fields}
    closest = get_close_matches(name, known.get(place[0], Settings.model_fields), 1)
    hint = f"Did you mean {closest[0]}?" if closest else "Remove it."
    return f"{'.'.join(place)} is not a setting. {hint}"
