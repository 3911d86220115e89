"""A workspace with no folder, for `labelstore.aggregate`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from labelstore.db import tasks
from labelstore.db.database import Database
from labelstore.db.duck import memory
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.engine.workspace import Workspace
from labelstore.settings import Settings


class _MemoryWorkspace(Workspace):
    def __init__(self, database: Database, settings: Settings, cleanup: ExitStack) -> None:
        self.database, self._settings, self._cleanup = database, settings, cleanup
        self._given_executor = None

    @property
    def settings(self) -> Settings:
        return self._settings

    @cached_property
    def hidden(self) -> Path:  # type: ignore[override]
        """Made only for a method that caches embeddings."""
        return Path(self._cleanup.enter_context(TemporaryDirectory()))

    def create(self) -> None:
        """There is no folder to make."""

    def listed(self, session: Session) -> list[Task]:
        return tasks.listed(session, self.settings)

    def configure(self, task: Task, **values: Any) -> Task:
        return task


@contextmanager
def workspace(settings: Settings) -> Iterator[Workspace]:
    with memory.in_memory() as database, ExitStack() as cleanup:
        yield _MemoryWorkspace(database, settings, cleanup)
