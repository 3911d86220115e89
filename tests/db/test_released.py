"""Stores that earlier releases wrote from simulated votes, each with what its views showed.

LABELSTORE_MIGRATION_KILLS=40 makes that many kills on each back end; `-s` shows where they fell.
"""

import os
import random
import shutil
import tarfile
import time
from collections import Counter
from itertools import count, cycle, islice
from pathlib import Path
from uuid import uuid4

import duckdb
import psycopg
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
from alembic import command

import labelstore
from labelstore.db import migrate, postgres
from labelstore.db.postgres.session import PostgresSession
from tests.support.migrating import PHASES, PROCESSES, Opening
from tests.support.stores import rows

KILLS = int(os.environ.get("LABELSTORE_MIGRATION_KILLS", len(PHASES)))
ARCHIVES = sorted((Path(__file__).parents[1] / "released").glob("format-*.tar.gz"))
RECORDS = {
    "annotations", "votes", "batches", "gold", "decisions", "events", "runs", "job_runs",
    "label_changes", "run_labels", "flag_history", "splits", "item_content",
}  # fmt: skip


class Release:
    """An unpacked archive, which makes fresh stores in its format."""

    def __init__(self, archive, folder):
        with tarfile.open(archive) as packed:
            packed.extractall(folder, filter="data")
        self.format = archive.name.removeprefix("format-").removesuffix(".tar.gz")
        self.views = {file.stem: pq.read_table(file) for file in (folder / "views").iterdir()}
        self.tables = tables_in(folder / "store" / ".labelstore" / "live.duckdb")
        self._folder, self._numbers, self._template = folder, count(), None

    def store(self, server=None):
        folder = self._folder / f"store{next(self._numbers)}"
        without = shutil.ignore_patterns("*.duckdb") if server else None
        shutil.copytree(self._folder / "store", folder, ignore=without)
        if server:
            self._template = self._template or self._loaded(server)
            url = server.url(new_database(server, self._template))
            settings = folder / "labelstore.toml"
            settings.write_text(f'database = "{url}"\n{settings.read_text()}')
        return labelstore.open(folder)

    def _loaded(self, server):
        """A database as that release would have made it."""
        name = new_database(server, "template0")
        with postgres.engine_at(server.url(name)).begin() as connection:
            config, session = migrate.config(), PostgresSession(connection)
            config.attributes["connection"] = connection
            command.upgrade(config, self.format)
            for table, data in self.tables.items():
                session.execute(f"DELETE FROM {table}")
                session.append(sa.table(table), data)
        return name


def new_database(server, template):
    name = f"released_{uuid4().hex}"
    with psycopg.connect(server.url(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return name


def tables_in(file):
    with duckdb.connect(file, read_only=True) as connection:
        names = connection.sql("SELECT table_name FROM duckdb_tables()").fetchall()
        return {name: connection.table(name).to_arrow_table() for (name,) in names}


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda archive: archive.name)
def release(request, tmp_path_factory):
    return Release(request.param, tmp_path_factory.mktemp("released"))


@pytest.fixture(params=["duckdb", "postgresql"])
def server(request):
    return request.getfixturevalue("postgres_server") if request.param == "postgresql" else None


def in_order(table):
    return sorted(table.to_pylist(), key=repr)


def assert_views_kept(read, release, names):
    for name in names:
        before, now = release.views[name], read(f"SELECT * FROM {name}")
        assert now.column_names[: before.num_columns] == before.column_names, name
        if name in RECORDS:
            assert in_order(now.select(before.column_names)) == in_order(before), name


def assert_whole(store, release):
    """It opens in the newest format with all its records, and its backup has every old row."""
    workspace = store._workspace
    with workspace.db.read() as session:
        assert session.rows("SELECT version_num FROM alembic_version") == [(migrate.HEAD,)]
        assert_views_kept(session.arrow, release, RECORDS)
        if workspace.url:
            backup = f"public_format_{release.format}"
            kept = {name: session.arrow(f"TABLE {backup}.{name}") for name in release.tables}
        else:
            kept = tables_in(workspace.hidden / f"backup-format-{release.format}.duckdb")
    assert kept["alembic_version"][0].to_pylist() == [release.format]
    for name, before in release.tables.items():
        assert len(kept[name]) == len(before), name
    workspace.db.require_whole()


def test_a_released_store_keeps_its_records_and_every_column(release, server):
    store = release.store(server)
    assert release.views.keys() >= RECORDS
    assert_views_kept(store.arrow, release, release.views)
    assert_whole(store, release)


def test_a_released_store_moves_to_postgresql(release, postgres_server, tmp_path):
    release.store().copy(tmp_path / "moved", database=postgres_server.new_database())
    moved = labelstore.open(tmp_path / "moved")
    assert rows(moved, "SELECT version()")[0][0].startswith("PostgreSQL")
    assert_views_kept(moved.arrow, release, RECORDS)


def test_a_migration_keeps_the_grants_and_views_of_users(release, postgres_server):
    store, analyst = release.store(postgres_server), f"analyst_{uuid4().hex}"
    with psycopg.connect(store._workspace.url) as connection:
        connection.execute(f"CREATE ROLE {analyst} LOGIN")
        for name in release.views:
            connection.execute(f"CREATE VIEW my_{name} AS SELECT * FROM {name}")
            connection.execute(f"GRANT SELECT ON {name}, my_{name} TO {analyst}")
    assert_whole(store, release)
    with psycopg.connect(store._workspace.url, user=analyst) as connection:
        for name in release.views:
            connection.execute(f"SELECT * FROM {name}, my_{name} LIMIT 0")
        seen = connection.execute("SELECT count(*) FROM my_decisions").fetchall()
    assert seen == [(len(release.views["decisions"]),)]


def test_a_kill_during_the_migration_loses_nothing(release, server):
    timed = Opening(release.store(server).folder)
    seconds = {phase: timed.seconds_in(phase) for phase in PHASES}
    chance, fell_in = random.Random(0), Counter()
    for phase in islice(cycle(PHASES), KILLS):
        store = release.store(server)
        opening = Opening(store.folder)
        opening.wait_for(phase)
        time.sleep(chance.random() * seconds[phase])
        fell_in[opening.kill()] += 1
        assert_whole(store, release)
        shutil.rmtree(store.folder)
    print(dict(fell_in))
    assert fell_in["done"] < KILLS


def test_a_commit_that_was_cut_short_does_not_hold_up_the_migration(release):
    store = release.store()
    live = store._workspace.hidden / "live.duckdb"
    with duckdb.connect(live) as connection:
        connection.execute("PRAGMA disable_checkpoint_on_shutdown; DELETE FROM _decisions")
    log = live.with_name("live.duckdb.wal")
    log.write_bytes(log.read_bytes()[:-5])
    assert_whole(store, release)


def test_two_processes_open_a_released_store_at_once(release, server):
    store, barrier = release.store(server), PROCESSES.Barrier(2)
    for opening in [Opening(store.folder, barrier) for _ in range(2)]:
        opening.wait_for("done")
    assert_whole(store, release)


def test_a_released_store_runs_and_keeps_its_decisions_and_splits(release):
    store, saved = release.store(), release.views
    pinned = "SELECT task, item, label FROM item_quality WHERE label_source IN ('review', 'gold')"
    before = in_order(store.arrow(pinned))
    runs = store.run(force=True)
    assert [run.outcome for run in runs] == ["succeeded"] * 3 * len(saved["task_quality"])
    assert in_order(store.arrow(pinned)) == before != []
    assert in_order(store.arrow("SELECT * FROM splits")) == in_order(saved["splits"])
    sources = "SELECT DISTINCT task, annotator, source FROM {} WHERE annotator IS NOT NULL"
    scored, voted = (set(rows(store, sources.format(v))) for v in ("annotator_quality", "votes"))
    assert scored >= voted
