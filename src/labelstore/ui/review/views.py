"""The pages that a browser asks for. None of them changes anything."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from jinja2 import TemplateNotFound

from labelstore.db.overview import AnnotatorOrder
from labelstore.plugins import KINDS
from labelstore.steps.review import annotators, cards, overview
from labelstore.ui import pages
from labelstore.ui.review.site import ThisSite, ThisTask, card_fields, render

ROWS_ON_A_PAGE = 50
ANNOTATIONS_SHOWN = 200

router = APIRouter()


@router.get("/")
def queue(site: ThisSite, task: ThisTask) -> Response:
    return site.page("queue.html", task)


@router.get("/grid")
def grid(site: ThisSite, task: ThisTask) -> Response:
    return site.page("grid.html", task)


@router.get("/overview")
def task_overview(site: ThisSite, task: ThisTask) -> Response:
    return site.page("task.html", task, overview=overview.read(site.workspace, task))


@router.get("/item")
def item(site: ThisSite, name: str, task: ThisTask) -> Response:
    card = cards.of_item(site.workspace, task, name)
    history = cards.history(site.workspace, task, name, ANNOTATIONS_SHOWN)
    site.remember([card])
    return site.page(
        "item.html",
        task,
        card=card,
        fields=card_fields(card),
        history=history,
        most=ANNOTATIONS_SHOWN,
    )


@router.get("/annotators")
def annotator_list(
    site: ThisSite,
    task: ThisTask,
    order: AnnotatorOrder = "spam",
    find: str = "",
    start: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Response:
    rows = annotators.page(site.workspace, task, order, ROWS_ON_A_PAGE, start, find)
    paging = {"order": order, "find": find, "start": start, "step": ROWS_ON_A_PAGE}
    return site.page("annotators.html", task, rows=rows, **paging)


@router.get("/annotator")
def annotator(site: ThisSite, name: str, task: ThisTask) -> Response:
    quality, confusion = annotators.read(site.workspace, task, name)
    return site.page("annotator.html", task, quality=quality, confusion=confusion)


@router.get("/runs")
def runs(site: ThisSite, task: ThisTask) -> Response:
    (status,) = site.store.status(task)["tasks"]
    runs = site.store.runs(task, limit=ROWS_ON_A_PAGE)
    return site.page("runs.html", task, steps=status["steps"], runs=runs)


@router.get("/images/{hash}")
def image(
    site: ThisSite, hash: str, side: Annotated[int | None, Query(ge=16, le=4096)] = None
) -> Response:
    data, media_type = site.image(hash, side)
    return Response(data, 200, {"Cache-Control": "private, max-age=3600"}, media_type)


@router.get("/base.css")
def shared_style() -> Response:
    return Response(render("base.css"), media_type="text/css")


@router.get("/kinds/{kind}/{name}.{suffix}")
def kind_file(kind: str, name: str, suffix: Literal["css", "js"]) -> Response:
    try:
        text = pages.kind_file(KINDS.load(kind).card, f"{name}.{suffix}")
    except TemplateNotFound:
        return Response(status_code=404)
    return Response(text, media_type="text/css" if suffix == "css" else "text/javascript")
