"""The `Store` that users get: the api's verbs, and those that are built on top of them."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from labelstore import api
from labelstore.errors import InputError

if TYPE_CHECKING:
    from labelstore.scheduler import Report


class Store(api.Store):
    """A folder of tasks. It holds no connection between calls, so there is nothing to close.

    `task` may be left out of every verb while the store has only one.
    """

    def report(
        self, output: str | os.PathLike[str] = "report.html", *, task: str | None = None
    ) -> Path:
        """Write one self-contained HTML file on a task, or on all. Returns its path."""
        from labelstore import report
        from labelstore.exporters.whole_file import replacing

        path = Path(output).expanduser()
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{path} is no name for an HTML file. Give one such as report.html.")
        text = report.render(self, task)
        with replacing(path) as file:
            file.write(text.encode())
        return path

    def review(
        self,
        *,
        task: str | None = None,
        host: str = "127.0.0.1",
        port: int = 8765,
        token: str | None = None,
        allow_host: Sequence[str] = (),
        on_ready: Callable[[str], None] = print,
    ) -> None:
        """Serve the review page until interrupted. `on_ready` is given its link."""
        from labelstore import web

        self.desk.outline(task)  # a missing store or task is told here, not in the browser
        access = web.Access.of(host, token, allow_host)
        web.serve(self, access, host, port, lambda port: on_ready(access.link(port, task)))

    def schedule(
        self, *jobs: str, once: bool = False, tell: Callable[[str], None] = print
    ) -> list["Report"]:
        """Run the jobs on their schedules until interrupted, or with `once` now.

        With `once`, it runs those named, or all, and returns a report on each.
        """
        from labelstore import scheduler

        if once:
            return scheduler.run_once(self.folder, jobs, tell)
        if jobs:
            raise InputError("Jobs are named only with --once. The scheduler runs them all.")
        scheduler.serve(self.folder, tell)
        return []
