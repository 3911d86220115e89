"""What the page's script sends."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field, StringConstraints

from labelstore.db.review import Pool
from labelstore.steps.review import queue
from labelstore.steps.review.records import CardDecision, ClaimRequest
from labelstore.ui.review.site import ThisSite, card_fields, render

Id = Annotated[int, Field(ge=0, lt=2**31)]
Ids = Annotated[list[Id], Field(max_length=10_000)]

router = APIRouter(prefix="/api")


class FromReviewer(BaseModel):
    task: str
    reviewer: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class ReleaseBody(FromReviewer):
    skipped: Ids = []


class ClaimBody(FromReviewer):
    view: Literal["card", "tile"] = "card"
    count: int = Field(8, ge=0, le=100)
    pool: Pool = "flags"
    reason: str | None = None
    in_class: str | None = None
    holding: Ids = []
    skipped: Ids = []
    forget_skips: bool = False


class DecisionBody(BaseModel):
    id: Id
    version: Id
    action: Literal["label", "remove", "undo"]
    label: str | None = None


class DecisionsBody(FromReviewer):
    choices: list[DecisionBody] = Field(max_length=100)


class BanBody(BaseModel):
    task: str
    annotator: str
    banned: bool
    dry_run: bool


@router.post("/claim")
def claim(site: ThisSite, sent: ClaimBody) -> dict[str, Any]:
    request = ClaimRequest(**sent.model_dump(exclude={"task", "view"}))
    claimed = queue.claim(site.workspace, sent.task, request)
    site.remember(claimed.cards)
    answer = dict(vars(claimed))
    shared = {"task": sent.task, "layout": answer.pop("layout"), "pool": sent.pool}
    answer["cards"] = [
        card_fields(card) | {"html": render(f"{sent.view}.html", card=card, **shared)}
        for card in claimed.cards
    ]
    return answer


@router.post("/release")
def release(site: ThisSite, sent: ReleaseBody) -> None:
    queue.release(site.workspace, sent.task, sent.reviewer, sent.skipped)


@router.post("/decisions")
def decide(site: ThisSite, sent: DecisionsBody) -> dict[str, dict[int, str]]:
    """Answers once the decisions are committed."""
    choices = [CardDecision(**choice.model_dump()) for choice in sent.choices]
    return {"refused": queue.decide(site.workspace, sent.task, sent.reviewer, choices)}


@router.post("/ban")
def ban(site: ThisSite, sent: BanBody) -> dict[str, Any]:
    verb = site.store.ban if sent.banned else site.store.unban
    return asdict(verb(sent.annotator, task=sent.task, dry_run=sent.dry_run))
