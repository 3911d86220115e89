"""What the review page and the report share: templates, a style sheet, and number formats."""

import json
from datetime import datetime

import jinja2

_NOTHING = "–"


def environment(package: str) -> jinja2.Environment:
    """Finds a package's templates and the shared ones. Everything that they print is escaped."""
    loaders = [jinja2.PackageLoader(name) for name in (package, __name__)]
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "number": _number,
        "percent": _percent,
        "counted": _counted,
        "moment": _moment,
        "spelled": _spelled,
    }
    return templates


def _number(value: float | None, decimals: int = 0) -> str:
    return _NOTHING if value is None else f"{value:,.{decimals}f}"


def _percent(share: float | None, decimals: int = 0) -> str:
    """Never rounded to all or nothing."""
    if share is None:
        return _NOTHING
    step = 10.0 ** -(decimals + 2)
    if 0 < share < step:
        return f"<{step:.{decimals}%}"
    return f">{1 - step:.{decimals}%}" if 1 - step < share < 1 else f"{share:.{decimals}%}"


def _counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _moment(time: datetime | None) -> str:
    return _NOTHING if time is None else f"{time:%Y-%m-%d %H:%M} UTC"


def _spelled(label: str | None, shape: str) -> str:
    """A label as a person would write it."""
    if label is None:
        return "no label"
    return ", ".join(json.loads(label)) or "no class" if shape == "sets" else label
