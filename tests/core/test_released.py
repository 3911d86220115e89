"""Stores that earlier releases wrote from simulated votes, each with what its views showed."""

import tarfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import labelstore
from labelstore.db import migrate
from tests.support.stores import rows

ARCHIVES = sorted((Path(__file__).parents[1] / "released").glob("format-*.tar.gz"))
RECORDS = {
    "annotations", "votes", "batches", "gold", "decisions", "events", "runs", "job_runs",
    "label_changes", "run_labels", "flag_history", "splits", "item_content",
}  # fmt: skip


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def released(request, tmp_path):
    """The store, and the saved views by name."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    saved = {file.stem: pq.read_table(file) for file in (tmp_path / "views").iterdir()}
    return labelstore.open(tmp_path / "store"), saved


def in_order(table):
    return sorted(table.to_pylist(), key=repr)


def test_a_released_store_keeps_its_records_and_every_column(released):
    store, saved = released
    assert rows(store, "SELECT version_num FROM alembic_version") == [(migrate.HEAD,)]
    assert saved.keys() >= RECORDS
    for name, before in saved.items():
        now = store.arrow(f"SELECT * FROM {name}")
        assert now.column_names[: before.num_columns] == before.column_names, name
        if name in RECORDS:
            assert in_order(now.select(before.column_names)) == in_order(before), name


def test_a_released_store_runs_and_keeps_its_decisions_and_splits(released):
    store, saved = released
    pinned = "SELECT task, item, label FROM item_quality WHERE label_source IN ('review', 'gold')"
    before = in_order(store.arrow(pinned))
    runs = store.run(force=True)
    assert [run.outcome for run in runs] == ["succeeded"] * 3 * len(saved["task_quality"])
    assert in_order(store.arrow(pinned)) == before != []
    assert in_order(store.arrow("SELECT * FROM splits")) == in_order(saved["splits"])
    sources = "SELECT DISTINCT task, annotator, source FROM {} WHERE annotator IS NOT NULL"
    scored, voted = (set(rows(store, sources.format(v))) for v in ("annotator_quality", "votes"))
    assert scored >= voted
