"""What the review page asks of a store."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from labelstore.db import explain, tasks
from labelstore.db import overview as figures
from labelstore.db.overview import AnnotatorOrder, Row
from labelstore.db.review import RECENT, Pool
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine.workspace import Workspace, only
from labelstore.errors import InputError
from labelstore.protocols.card import Card, Picture
from labelstore.steps.review import overview, queue
from labelstore.steps.review.overview import Overview
from labelstore.steps.review.records import Choice, Hand, Wanted

__all__ = ["RECENT", "AnnotatorOrder", "Card", "Choice", "Desk", "Picture", "Pool", "Wanted"]


@dataclass(frozen=True)
class Outline:
    """A task, and its place in the store."""

    name: str
    shape: str
    classes: list[str]
    tasks: list[str]


class Desk:
    """Short reads and writes of the live database, for reviewers. None of them publishes."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def kept_open(self) -> AbstractContextManager[None]:
        """A block in which calls are quicker, as the database is not opened anew for each."""
        return self._workspace.db.kept_open(idle_seconds=20)

    def outline(self, task: str | None = None) -> Outline:
        """Of the task so named, or of the first."""
        with self._workspace.db.read() as session:
            every = tasks.listed(session, self._workspace.settings)
            found = only(every if task else every[:1], task)
            classes = queue.class_names(session, found)
        return Outline(found.name, found.kind.shape, classes, [each.name for each in every])

    def hand_out(self, wanted: Wanted, task: str | None = None) -> Hand:
        """The next items for a reviewer, which no other is then given."""
        return queue.hand_out(self._workspace, task, wanted)

    def hand_back(
        self, reviewer: str, skipped: Sequence[int] = (), task: str | None = None
    ) -> None:
        """Return a reviewer's items to the queue."""
        queue.hand_back(self._workspace, task, reviewer, skipped)

    def settle(
        self, reviewer: str, choices: Sequence[Choice], task: str | None = None
    ) -> dict[int, str]:
        """Commit decisions. Returns, by card, a sentence on each that someone forestalled."""
        return queue.settle(self._workspace, task, reviewer, choices)

    def card(self, item: str, task: str | None = None) -> Card:
        return queue.card_of(self._workspace, task, item)

    def story(self, item: str, task: str | None = None, *, most: int) -> dict[str, list[Row]]:
        """The parts of `explain` that a card lacks, with at most so many annotations."""
        limits = {
            "annotations": most,
            "predictions": None,
            "decisions": None,
            "label_changes": None,
        }
        with self._reading(task) as (session, found):
            return {v: explain.rows_of(session, found, item, v, limits[v]) for v in limits}

    def image(self, picture: Picture | str, side: int | None = None) -> tuple[bytes, str]:
        """The bytes and media type of a card's picture, or of the item's image with this hash."""
        from labelstore.steps.review import pictures

        if isinstance(picture, str):
            picture = pictures.find(self._workspace, picture)
        return pictures.for_browser(self._workspace, picture, side)

    def overview(self, task: str | None = None) -> Overview:
        with self._reading(task) as (session, found):
            return overview.read(session, found)

    def annotators(
        self,
        task: str | None = None,
        *,
        order: AnnotatorOrder = "spam",
        limit: int,
        offset: int = 0,
        containing: str = "",
    ) -> list[Row]:
        """One page of `annotator_quality`. Each row's `n_found` counts the rows of all pages."""
        with self._reading(task) as (session, found):
            return figures.annotators(session, found, order, limit, offset, containing)

    def annotator(self, name: str, task: str | None = None) -> tuple[Row, list[Row]]:
        """An annotator's rows of `annotator_quality` and `annotator_confusion`.

        The first also has `copies`: the names of those who count as one with them.
        """
        with self._reading(task) as (session, found):
            copies = figures.copies_of(session, found, name)
            quality = figures.of_annotator(session, found, name, "annotator_quality")
            confusion = figures.of_annotator(session, found, name, "annotator_confusion")
        if not quality:
            raise InputError(f"Task {found.name!r} has no vote by {name!r}.")
        return quality[0] | {"copies": copies}, confusion

    @contextmanager
    def _reading(self, task: str | None) -> Iterator[tuple[Session, Task]]:
        found = self._workspace.task(task)
        with self._workspace.db.read() as session:
            yield session, found
