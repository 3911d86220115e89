"""What every route starts from: the store, and the templates."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from labelstore.db.review import RECENT
from labelstore.protocols.card import Card, Picture
from labelstore.steps.review import overview, pictures
from labelstore.store import Store
from labelstore.ui import pages

_PICTURES_REMEMBERED = 10_000


def address(path: str, **query: object) -> str:
    """Names go in the query, where any text is safe."""
    return f"{path}?{urlencode({name: value for name, value in query.items() if value})}"


_templates = pages.environment(Path(__file__).with_name("templates"))
_templates.globals |= {"address": address, "RECENT": RECENT}


def render(template: str, /, **values: Any) -> str:
    return _templates.get_template(template).render(values)


class Site:
    def __init__(self, store: Store) -> None:
        self.store, self.workspace = store, store._workspace
        # A browser keeps unsaved decisions by port, and another store may be there tomorrow.
        self._key = hashlib.sha256(bytes(store.folder)).hexdigest()[:16]
        self._pictures: dict[str, Picture] = {}

    def page(self, template: str, task: str, /, **values: Any) -> HTMLResponse:
        info = overview.task_info(self.workspace, task)
        shared = {
            "info": info,
            "task": info.name,
            "layout": info.kind.card,
            "kind_files": f"/kinds/{quote(info.kind.name)}",
        }
        return HTMLResponse(render(template, store_key=self._key, **shared, **values))

    def remember(self, cards: Iterable[Card]) -> None:
        """Note where these cards' images are stored, so that fetching them needs no database."""
        if len(self._pictures) > _PICTURES_REMEMBERED:
            self._pictures = {}
        self._pictures |= {card.picture.hash: card.picture for card in cards if card.picture}

    def image(self, hash: str, side: int | None) -> tuple[bytes, str]:
        picture = self._pictures.get(hash) or pictures.find(self.workspace, hash)
        return pictures.for_browser(self.workspace, picture, side)


def card_fields(card: Card) -> dict[str, Any]:
    """What the page's script needs to know of a card."""
    names = ("id", "item", "version", "label", "suggestion", "reason", "score")
    return {name: getattr(card, name) for name in names}


async def _site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site_of)]


def _task_of(site: ThisSite, task: str | None = None) -> str:
    """An address that names no task is for the first."""
    return task or overview.task_info(site.workspace).name


ThisTask = Annotated[str, Depends(_task_of)]
