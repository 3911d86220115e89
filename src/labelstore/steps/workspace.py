"""A store's folder: its settings, its database, and the tasks in it."""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from labelstore import aggregators
from labelstore.db import connect, migrate, tasks
from labelstore.db.database import Database
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.errors import InputError, StoreError
from labelstore.models.cluster import Cluster
from labelstore.models.executor import Executor, Local
from labelstore.settings import Settings, cron, file


class Workspace:
    def __init__(self, folder: Path, url: str | None = None) -> None:
        """`url` overrules the settings and the environment: a server's, or "" for DuckDB."""
        self.folder = folder.absolute()
        self.hidden = self.folder / ".labelstore"
        self.settings_path = self.folder / "labelstore.toml"
        self.published = self.folder / "labels.duckdb"
        self._given_url = url
        self._given_executor: Executor | None = None

    @property
    def settings(self) -> Settings:
        """As the file has them now."""
        return file.read(self.settings_path)

    @property
    def executor(self) -> Executor:
        return self._given_executor or self._executor_at(self.settings.cluster)

    def on_cluster(self, address: str | None) -> "Workspace":
        """The same store with its work on this cluster, or on "local". None changes nothing."""
        if address is None:
            return self
        other = copy(self)
        other._given_executor = self._executor_at(address)
        if isinstance(other._given_executor, Cluster):
            other._given_executor.check()
        return other

    def _executor_at(self, address: str | None) -> Executor:
        if address is None or address == "local":
            return Local()
        return Cluster(address, cron.seconds(self.settings.cluster_wait))

    @cached_property
    def url(self) -> str | None:
        """The server that holds the tables, if one does."""
        saved = self.settings.database
        if saved and connect.has_password(saved):
            raise InputError(
                f"{self.settings_path} holds a password, and a store is no place for one. "
                "Remove it, and give it in PGPASSWORD or ~/.pgpass."
            )
        if self._given_url is not None:
            return self._given_url or None
        return os.environ.get("LABELSTORE_DATABASE") or saved

    @cached_property
    def db(self) -> Database:
        if not self.exists():
            raise StoreError(
                f"There is no store at {self.folder}. `labelstore import FILE` makes one; "
                "--store or LABELSTORE_STORE names another place."
            )
        return self._database

    def exists(self) -> bool:
        return self._database.exists()

    def create(self) -> None:
        """Make whatever the store lacks."""
        self.hidden.mkdir(parents=True, exist_ok=True)
        if not self.exists():
            self._database.create()
        if not self.settings_path.exists():
            with self.db.lock("settings"):
                server = {"database": connect.without_password(self.url)} if self.url else {}
                file.save(self.settings_path, None, **server)

    def tasks(self, names: Sequence[str] | None = None) -> list[Task]:
        """Those named, or all. The views follow any change to their settings from here on."""
        settings = self.settings
        with self.db.read() as session:
            every = tasks.listed(session, settings)
            behind = tasks.out_of_step(session.dicts(tasks.EVERY_TASK), settings)
        if behind:
            with self.db.write() as session:
                for task in every:
                    if task.name in behind:
                        self.refreshed(session, task)
        return [_named(every, name) for name in names] if names else every

    def task(self, name: str | None = None) -> Task:
        """The task so named, or the only one."""
        return only(self.tasks(), name)

    def refreshed(self, session: Session, task: Task) -> Task:
        """The task under the settings that the file has now, which the views then follow."""
        task = replace(task, settings=self.settings.task(task.name))
        check_settings(task)
        tasks.apply_settings(session, task)
        return task

    def configure(self, task: Task, **values: Any) -> Task:
        """Check settings of a task, and save them. None changes nothing."""
        given = {name: value for name, value in values.items() if value is not None}
        task = overridden(task, **given)
        if "method" in given:
            aggregators.check(task.kind, task.settings.method)
        with self.db.lock("settings"):
            file.save(self.settings_path, task.name, **given)
        return task

    def query(self, sql: str) -> pa.Table:
        """A user's query, on views that follow the settings as they are now."""
        rows = self.db.query(tasks.WITH_FORMAT).to_pylist()
        is_current = rows and rows[0]["version_num"] == migrate.HEAD
        if not is_current or tasks.out_of_step(rows, self.settings):
            self.tasks()
        return self.db.query(sql)

    @cached_property
    def _database(self) -> Database:
        return connect.database(self.url, self.published, self.hidden)


def only(every: list[Task], name: str | None) -> Task:
    if name is not None:
        return _named(every, name)
    if not every:
        raise InputError("The store has no task yet. `labelstore import FILE` makes one.")
    if len(every) > 1:
        raise InputError(f"The store has several tasks. Pass --task with one of: {_list(every)}.")
    return every[0]


def overridden(task: Task, **settings: Any) -> Task:
    """The task under other settings, checked but not saved. None changes nothing."""
    task = replace(task, settings=task.settings.changed(**settings))
    check_settings(task)
    return task


def check_settings(task: Task) -> None:
    for setting, choices in (("labels", task.kind.strategies), ("split", task.kind.split_rules)):
        if (value := getattr(task.settings, setting)) not in choices:
            raise InputError(
                f"Task {task.name!r} has {task.kind.name} labels, so {setting} cannot be "
                f"{value!r}. Choose one of: {', '.join(choices)}."
            )


def _named(every: list[Task], name: str) -> Task:
    for task in every:
        if task.name == name:
            return task
    raise InputError(f"There is no task {name!r}. The store has: {_list(every) or 'none'}.")


def _list(every: list[Task]) -> str:
    return ", ".join(task.name for task in every[:20]) + (", ..." if len(every) > 20 else "")
