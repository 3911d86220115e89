"""One self-contained HTML file on a store's labels, annotators and models."""

from base64 import b64encode
from datetime import UTC, datetime
from pathlib import Path

from labelstore import __version__
from labelstore.protocols.card import Picture
from labelstore.steps.review import overview, pictures, report
from labelstore.store import Store
from labelstore.ui import pages
from labelstore.ui.report import figures


def render(store: Store, task: str | None) -> str:
    """The report on one task, or on all."""
    workspace = store._workspace

    def embedded(picture: Picture, side: int) -> str:
        return _data_address(*pictures.for_browser(workspace, picture, side))

    names = [task] if task else overview.task_info(workspace).all_tasks
    with workspace.db.kept_open(idle_seconds=20):
        tasks = [report.read(workspace, name) for name in names]
    template = pages.environment(Path(__file__).with_name("templates")).get_template("report.html")
    return template.render(
        tasks=tasks,
        kind_styles=dict.fromkeys(pages.kind_file(each.layout, "card.css") for each in tasks),
        figures_of=figures.of,
        embedded=embedded,
        data_address=_data_address,
        store_name=store.folder.name,
        made_at=datetime.now(UTC),
        version=__version__,
    )


def _data_address(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(data).decode()}"
