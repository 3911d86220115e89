"""A task's annotators, for the review page."""

from labelstore.db import overview
from labelstore.db.overview import AnnotatorOrder, Row
from labelstore.engine.workspace import Workspace
from labelstore.errors import InputError


def page(
    workspace: Workspace, name: str, order: AnnotatorOrder, limit: int, offset: int, containing: str
) -> list[Row]:
    task = workspace.task(name)
    with workspace.db.read() as session:
        return overview.annotators(session, task, order, limit, offset, containing)


def read(workspace: Workspace, name: str | None, annotator: str) -> tuple[Row, list[Row]]:
    """An annotator's rows of `annotator_quality` and `annotator_confusion`.

    The first also has `copies`: the annotators who count as one voter with them.
    """
    task = workspace.task(name)
    with workspace.db.read() as session:
        copies = overview.copies_of(session, task, annotator)
        quality = overview.of_annotator(session, task, annotator, "annotator_quality")
        confusion = overview.of_annotator(session, task, annotator, "annotator_confusion")
    if not quality:
        raise InputError(f"Task {task.name!r} has no vote by {annotator!r}.")
    return quality[0] | {"copies": copies}, confusion
