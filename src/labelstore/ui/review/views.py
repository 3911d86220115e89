"""The pages that a browser asks for. None of them changes anything."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from labelstore.ui.desk import AnnotatorOrder
from labelstore.ui.review.site import ThisSite, ThisTask, facts, render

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
def overview(site: ThisSite, task: ThisTask) -> Response:
    return site.page("task.html", task, overview=site.desk.overview(task))


@router.get("/item")
def item(site: ThisSite, name: str, task: ThisTask) -> Response:
    card, story = site.desk.card(name, task), site.desk.story(name, task, most=ANNOTATIONS_SHOWN)
    site.remember([card])
    return site.page(
        "item.html", task, card=card, facts=facts(card), story=story, most=ANNOTATIONS_SHOWN
    )


@router.get("/annotators")
def annotators(
    site: ThisSite,
    task: ThisTask,
    order: AnnotatorOrder = "spam",
    find: str = "",
    start: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Response:
    rows = site.desk.annotators(
        task, order=order, limit=ROWS_ON_A_PAGE, offset=start, containing=find
    )
    paging = {"order": order, "find": find, "start": start, "step": ROWS_ON_A_PAGE}
    return site.page("annotators.html", task, rows=rows, **paging)


@router.get("/annotator")
def annotator(site: ThisSite, name: str, task: ThisTask) -> Response:
    quality, confusion = site.desk.annotator(name, task)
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
