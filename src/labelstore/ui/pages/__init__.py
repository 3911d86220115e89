"""What the review page and the report share: templates, a style sheet, and number formats."""

from datetime import datetime
from functools import cache
from pathlib import Path

import jinja2

from labelstore.protocols.card import CardLayout

_NOTHING = "–"
_SHARED = Path(__file__).with_name("templates")


def environment(*folders: Path) -> jinja2.Environment:
    """Finds templates in these folders, then the shared ones. All that they print is escaped."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, _SHARED]),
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
    templates.globals |= {"kind_template": kind_template}
    return templates


def kind_template(layout: CardLayout, name: str) -> jinja2.Template:
    return _kind_environment(layout.template_folders).get_template(name)


def kind_file(layout: CardLayout, name: str) -> str:
    """A kind's script or style sheet, as it is written. Raises TemplateNotFound."""
    templates = _kind_environment(layout.template_folders)
    assert templates.loader
    return templates.loader.get_source(templates, name)[0]


@cache
def _kind_environment(folders: tuple[Path, ...]) -> jinja2.Environment:
    """Each kind has its own, so that its file names cannot clash with another's or the page's."""
    return environment(*folders, _SHARED / "plain")


def _number(value: float | None, decimals: int = 0) -> str:
    return _NOTHING if value is None else f"{value:,.{decimals}f}"


def _percent(share: float | None, decimals: int = 0) -> str:
    """A share between 0 and 1 is never rounded to 0% or 100%."""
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


def _spelled(label: str | None, layout: CardLayout) -> str:
    return "no label" if label is None else layout.spell(label)
