"""Reading and writing labelstore.toml, and noticing when it has lost settings.

A lost seed or filter would silently move items between splits. So a copy of the last settings is
kept in the hidden folder, to compare with and to restore from.
"""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from labelstore import files
from labelstore.errors import DamageError, InputError
from labelstore.settings import Settings, TaskSettings, editing
from labelstore.settings.jobs import JobSettings

_NAMED_AT_MOST = 8


class SettingsFile:
    def __init__(self, path: Path, hidden: Path) -> None:
        self.path = path
        self.kept = hidden / "last-settings.toml"
        self.set_aside = hidden / "damaged-settings.toml"

    def read(self) -> Settings:
        """The file's settings, or the defaults where there never was a file."""
        return _parsed(self.text())

    def text(self) -> str:
        """The file's text, checked to be valid and not cut short."""
        last = self.last_text()  # read first, since a writer updates this copy after the file
        remedy = ", or put the last settings back with `labelstore verify --repair`" * bool(last)
        try:
            text = _text(self.path)
            if lost := _cut_off(last, text):
                state = "cut short" if text.strip() else "empty" if self.path.exists() else "gone"
                raise self.loss(f"is {state}", lost)
            _parsed(text)
        except UnicodeDecodeError:
            raise InputError(
                f"{self.path} is not UTF-8 text. Save it again as UTF-8{remedy}."
            ) from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"{self.path} is not valid TOML: {error}. Correct that line{remedy}."
            ) from None
        except ValidationError as error:
            raise InputError(f"{self.path}: {_explained(error)}") from None
        return text

    def last_text(self) -> str:
        """Empty if the copy is missing or is itself damaged."""
        with suppress(OSError, ValueError):
            _parsed(text := _text(self.kept))
            return text
        return ""

    def last(self) -> Settings:
        return _parsed(self.last_text())

    def keep(self, text: str) -> None:
        """Save the text as the copy of the last settings. A read-only store keeps none."""
        if text != self.last_text():
            with suppress(OSError):
                _write(self.kept, text)

    def save(self, task: str | None = None, **values: Any) -> None:
        """Set values of the store, or of a task. The caller holds the lock `settings`."""
        text = self.text()
        if (edited := editing.with_values(text, task, values)) != text:
            said = ", ".join(f"{name} = {value}" for name, value in values.items())
            _write(self.path, edited, f"{task}: settings ({said})" if task and values else None)
            if self.last_text() in (text, ""):  # else the user's own edits are yet to be checked
                self.keep(edited)

    def rewrite(self, text: str) -> None:
        """Replace both the file and its copy, so that removed settings do not count as lost."""
        self.kept.unlink(missing_ok=True)
        _write(self.path, text)
        self.keep(text)

    def loss(self, how: str, lost: Mapping[str, Any]) -> DamageError:
        named = [f"{name} = {value!r}" for name, value in lost.items()]
        more = len(named) - _NAMED_AT_MOST
        return DamageError(
            f"{self.path} {how}, and the store's last settings are not in it: "
            f"{', '.join(named[:_NAMED_AT_MOST])}{f' and {more} more' if more > 0 else ''}. "
            "`labelstore verify --repair` puts them back. If you meant to drop them, repair first "
            "and then remove only the lines of those settings."
        )


def chosen(settings: Settings | TaskSettings) -> dict[str, Any]:
    """The values that are not defaults."""
    return settings.model_dump(mode="json", exclude_defaults=True)


def _cut_off(last: str, text: str) -> dict[str, Any]:
    """The settings that were lost, if the text is empty or is only the start of the last text."""
    if text == last or (text.strip() and not last.startswith(text)):
        return {}
    rest = last[len(text) :]
    if not text.strip() or (not text.endswith("\n") and "\n" in rest and rest[0] != "\n"):
        scope = ""  # it is empty, or ends within a line
    elif "\n#" in rest or "\n[" in rest:
        scope = "tasks."  # comments or sections went too, which a user's edit seldom does
    else:
        return {}
    before, now = _flat(chosen(_parsed(last))), {}
    with suppress(ValueError):
        now = _flat(chosen(_parsed(text)))
    return {k: v for k, v in before.items() if k.startswith(scope) and now.get(k) != v}


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        is_table = isinstance(value, dict)
        flat |= _flat(value, f"{prefix}{name}.") if is_table else {prefix + name: value}
    return flat


@lru_cache(2)
def _parsed(text: str) -> Settings:
    """This is cached, since every step of every task reads the file, which grows with the tasks."""
    return Settings.model_validate(tomllib.loads(text))


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig") if path.exists() else ""


def _write(path: Path, text: str, change: str | None = None) -> None:
    with files.replacing(path.resolve(), change=change) as draft:
        draft.write_text(text, encoding="utf-8")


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
