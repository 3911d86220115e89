"""What every group of verbs starts from."""

import os
from pathlib import Path
from typing import Any

from labelstore.steps.workspace import Workspace


class Verbs:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._workspace = Workspace(Path(folder).expanduser())

    def __repr__(self) -> str:
        return f"labelstore.open({str(self.folder)!r})"

    @property
    def folder(self) -> Path:
        return self._workspace.folder

    def tasks(self) -> list[str]:
        """The names of the store's tasks."""
        return [task.name for task in self._workspace.tasks()]

    def settings(self, task: str | None = None) -> dict[str, Any]:
        """A task's settings, defaults included."""
        return self._workspace.task(task).settings.model_dump()

    def configure(self, task: str | None = None, **settings: Any) -> None:
        """Save settings of a task in labelstore.toml, such as `min_agreement=0.8`."""
        self._workspace.configure(self._workspace.task(task), **settings)
        self._workspace.tasks()
        self._workspace.db.publish()


def as_source(source: Any) -> Any:
    """A path as a Path; a frame or an Arrow table as it is."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else source
