"""What the page's script sends."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field, StringConstraints

from labelstore.ui.desk import Choice, Pool, Wanted
from labelstore.ui.review.site import ThisSite, facts, render

Id = Annotated[int, Field(ge=0, lt=2**31)]
Ids = Annotated[list[Id], Field(max_length=10_000)]

router = APIRouter(prefix="/api")


class FromReviewer(BaseModel):
    task: str
    reviewer: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class Leaving(FromReviewer):
    skipped: Ids = []


class Deal(FromReviewer):
    view: Literal["card", "tile"] = "card"
    count: int = Field(8, ge=0, le=100)
    pool: Pool = "flags"
    reason: str | None = None
    in_class: str | None = None
    holding: Ids = []
    skipped: Ids = []
    forget_skips: bool = False


class Decision(BaseModel):
    id: Id
    version: Id
    action: Literal["label", "remove", "undo"]
    label: str | None = None


class Decisions(FromReviewer):
    choices: list[Decision] = Field(max_length=100)


class Ban(BaseModel):
    task: str
    annotator: str
    banned: bool
    dry_run: bool


@router.post("/hand")
def hand(site: ThisSite, deal: Deal) -> dict[str, Any]:
    dealt = site.desk.hand_out(Wanted(**deal.model_dump(exclude={"task", "view"})), deal.task)
    site.remember(dealt.cards)
    around = {"task": deal.task, "shape": dealt.shape, "pool": deal.pool}
    cards = [
        facts(card) | {"html": render(f"{deal.view}.html", card=card, **around)}
        for card in dealt.cards
    ]
    return vars(dealt) | {"cards": cards}


@router.post("/hand-back")
def hand_back(site: ThisSite, leaving: Leaving) -> None:
    site.desk.hand_back(leaving.reviewer, leaving.skipped, leaving.task)


@router.post("/decisions")
def decide(site: ThisSite, sent: Decisions) -> dict[str, dict[int, str]]:
    """Answers once the decisions are committed."""
    choices = [Choice(**choice.model_dump()) for choice in sent.choices]
    return {"refused": site.desk.settle(sent.reviewer, choices, sent.task)}


@router.post("/ban")
def ban(site: ThisSite, sent: Ban) -> dict[str, Any]:
    verb = site.store.ban if sent.banned else site.store.unban
    return asdict(verb(sent.annotator, task=sent.task, dry_run=sent.dry_run))
