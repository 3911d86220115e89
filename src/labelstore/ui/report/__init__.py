"""One self-contained HTML file on a store's labels, annotators and models."""

from base64 import b64encode
from datetime import UTC, datetime

from labelstore import __version__
from labelstore.store import Store
from labelstore.ui import pages
from labelstore.ui.desk import Picture
from labelstore.ui.report import figures, findings


def render(store: Store, task: str | None) -> str:
    """The report on one task, or on all."""

    def embedded(picture: Picture, side: int) -> str:
        return _data_address(*store.desk.image(picture, side))

    names = [task] if task else store.desk.outline().tasks
    with store.desk.kept_open():
        tasks = [findings.of(store._workspace, name) for name in names]
    template = pages.environment(__name__).get_template("report.html")
    return template.render(
        tasks=tasks,
        figures_of=figures.of,
        embedded=embedded,
        data_address=_data_address,
        store_name=store.folder.name,
        made_at=datetime.now(UTC),
        version=__version__,
    )


def _data_address(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(data).decode()}"
