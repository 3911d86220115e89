"""A store's folder: its settings, its database, and the tasks in it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from labelstore import files
from labelstore.db import connect, last_settings, migrate, tasks
from labelstore.db.database import Database, Query
from labelstore.db.session import Session
from labelstore.db.tasks import Task
from labelstore.errors import DamageError, InputError, StoreError
from labelstore.models.cluster import Cluster
from labelstore.models.executor import Executor, Local
from labelstore.settings import Settings, cron, editing
from labelstore.settings.file import SettingsFile, chosen


class Workspace:
    def __init__(self, folder: Path, url: str | None = None) -> None:
        """`url` overrules the settings and the environment: a server's, or "" for DuckDB."""
        self.folder = folder.absolute()
        self.hidden = self.folder / ".labelstore"
        self.settings_path = self.folder / "labelstore.toml"
        self.published = self.folder / "labels.duckdb"
        self.settings_file = SettingsFile(self.settings_path, self.hidden)
        self._given_url = url
        self._given_executor: Executor | None = None

    @property
    def settings(self) -> Settings:
        """As the file has them now."""
        return self.settings_file.read()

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
        return self.database

    def reconnect(self) -> None:
        """After a repair, drop what this process had learnt of the database."""
        for cached in ("url", "db", "database"):
            vars(self).pop(cached, None)

    def exists(self) -> bool:
        if self.database.exists():
            return True
        if self.url is None and self._given_url is None:
            if server := self.settings_file.last().database:
                raise DamageError(
                    f"{self.settings_path} no longer names the store's database, {server}. "
                    "`labelstore verify --repair` puts the last settings back."
                )
            if self.hidden.exists() and not self.settings_path.exists():
                raise DamageError(
                    f"{self.folder} has {self.hidden.name}, but neither a database nor "
                    f"{self.settings_path.name}. If its tables are on PostgreSQL, set "
                    "LABELSTORE_DATABASE and run `labelstore verify --repair`. If not, restore a "
                    "backup, or remove the folder to start afresh."
                )
        return False

    def create(self) -> None:
        """Make whatever the store lacks. The settings come first, so that their absence is news."""
        exists = self.exists()
        if not self.settings_path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            self.settings_file.save(**self.server_setting)
        self.hidden.mkdir(exist_ok=True)
        if not exists:
            self.database.create()

    @property
    def server_setting(self) -> dict[str, Any]:
        return {"database": connect.without_password(self.url)} if self.url else {}

    def listed(self, session: Session) -> list[Task]:
        """Every task, under settings that have lost nothing."""
        text = self.settings_file.text()
        every = tasks.listed(session, self.settings)
        for name, values in self.without_section(session, every).items():
            if values:
                raise self.settings_file.loss(f"has no line {editing.header(name)}", values)
            text += f"\n{editing.header(name)}\n"  # so the copy knows that it has only defaults
        self.settings_file.keep(text)
        return every

    def without_section(self, session: Session, every: list[Task]) -> dict[str, dict[str, Any]]:
        """For each task that the settings file does not name, the settings that it last had."""
        now, last = self.settings.tasks, self.settings_file.last().tasks
        return {
            task.name: chosen(last.get(task.name) or last_settings.read(session, task))
            for task in every
            if task.name not in now
        }

    def tasks(self, names: Sequence[str] | None = None) -> list[Task]:
        """Those named, or all. The views follow any change to their settings from here on."""
        with self.db.read() as session:
            every = self.listed(session)
            behind = tasks.out_of_step(session.dicts(tasks.EVERY_TASK), self.settings)
        if behind:
            with self.db.disposable_writes(), self.db.write() as session:
                for task in every:
                    if task.name in behind:
                        self.refreshed(session, task)
        return [_named(every, name) for name in names] if names else every

    def task(self, name: str | None = None) -> Task:
        """The task so named, or the only one."""
        return only(self.tasks(), name)

    def refreshed(self, session: Session, task: Task) -> Task:
        """The task under the settings that the file has now, which the views then follow."""
        if task.name not in self.settings.tasks:
            _named(self.listed(session), task.name)
        task = replace(task, settings=self.settings.task(task.name))
        check_settings(task)
        tasks.apply_settings(session, task)
        return task

    def configure(self, task: Task, **values: Any) -> Task:
        """Check settings of a task, and save them. None changes nothing."""
        given = {name: value for name, value in values.items() if value is not None}
        task = overridden(task, **given)
        if "method" in given:
            task.kind.check_method(task.settings.method)
        self.db.require_writable()
        with self.db.lock("settings"):
            self.settings_file.save(task.name, **given)
        return task

    @contextmanager
    def renaming_settings(self, old: str, new: str) -> Iterator[None]:
        """Around the commit that renames a task. Until it ends, the file serves either name."""
        with self.db.lock("settings"):
            text = self.settings_file.text()
            values = chosen(self.settings.task(old))
            self.settings_file.rewrite(
                editing.with_values(editing.without_task(text, new), new, values)
            )
            try:
                yield
            finally:
                with self.db.read() as session:
                    names = [task.name for task in tasks.listed(session, self.settings)]
                is_renamed = new in names and old not in names
                self.settings_file.rewrite(
                    editing.with_task_renamed(text, old, new) if is_renamed else text
                )

    def drop_settings(self, name: str) -> None:
        """After the commit that deletes a task."""
        with self.db.lock("settings"):
            self.settings_file.rewrite(editing.without_task(self.settings_file.text(), name))
            files.remove(self.settings_file.set_aside)

    def query(self, query: Query) -> pa.Table:
        self.follow_settings()
        return self.db.query(query)

    def follow_settings(self) -> None:
        """Before a user's query: make the views follow the settings, without waiting if they do."""
        rows = self.db.query(tasks.WITH_FORMAT).to_pylist()
        is_current = rows and rows[0]["version_num"] == migrate.HEAD
        is_edited = self.settings_file.text() != self.settings_file.last_text()
        if not is_current or is_edited or tasks.out_of_step(rows, self.settings):
            self.tasks()

    @cached_property
    def database(self) -> Database:
        """As `db`, for those who make or repair it: it need not exist."""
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
