"""What holds on PostgreSQL beyond the tests that run on both back ends."""

from dataclasses import replace

import pandas as pd
import psycopg
import pytest
from pandas.testing import assert_frame_equal

from labelstore import UnavailableError
from labelstore.steps import aggregate
from tests.support.data import real_data
from tests.support.stores import command, labels, open_new, rows, view, votes

CLOCK = ["imported_at", "decided_at", "happened_at", "changed_at", "trained_at"]
CLOCK += ["started_at", "finished_at", "versions"]
VIEWS = """SELECT table_name FROM information_schema.tables
    WHERE table_type = 'VIEW' AND table_name[1] <> '_'"""


@pytest.mark.parametrize("folder", ["classes/music", "text/humain-zooniverse"])
def test_every_public_view_is_equal_on_both_back_ends(postgres_server, tmp_path, folder):
    data = real_data(folder)
    stores = open_new(tmp_path / "duck"), open_new(tmp_path / "pg", postgres_server.new_database())
    raw, truth = (pd.read_parquet(data / f"{name}.parquet") for name in ("annotations", "truth"))
    for store in stores:
        store.import_(raw)
        store.gold(truth[::20])
        if (data / "features.parquet").exists():
            store.attach(data / "features.parquet")
        store.configure(min_agreement={"train": 0.4}, labels="random")
        store.run()
        store.decide(raw["item"].iloc[0], accept=True)
        store.ban(raw["annotator"].iloc[0])

    names = [name for (name,) in rows(stores[0], VIEWS)]
    assert {"item_quality", "flags", "train", "label_changes"} <= set(names)
    for name in names:
        duck, server = (view(store, name, without=CLOCK) for store in stores)
        assert_frame_equal(duck, server, check_dtype=False, rtol=0, atol=1e-6, obj=name)


@pytest.mark.parametrize("phase", ["compute", "write"])
def test_a_server_restart_in_mid_step_writes_nothing(postgres_server, tmp_path, monkeypatch, phase):
    store = open_new(tmp_path / "labels", postgres_server.new_database())
    store.import_(votes("a=x"))
    store.run("aggregate", method="majority")
    store.import_(votes("a=-yy"))
    step = aggregate.STEP

    def then_stop(*arguments):
        result = getattr(step, phase)(*arguments)
        postgres_server.control("stop", "immediate")
        return result

    with monkeypatch.context() as patched:
        patched.setattr(aggregate, "STEP", replace(step, **{phase: then_stop}))
        try:
            with pytest.raises(UnavailableError, match="Nothing was half written"):
                store.run("aggregate")
        finally:
            postgres_server.control("start")
    assert labels(store) == {"a": "x"}
    store.run("aggregate")
    assert labels(store) == {"a": "y"}
    outcomes = [outcome for (outcome,) in rows(store, "SELECT outcome FROM runs ORDER BY run")]
    assert outcomes == ["succeeded", "interrupted", "succeeded"]


def test_a_password_reaches_no_file_and_no_message(postgres_server, tmp_path, monkeypatch):
    url = postgres_server.new_database().replace("labelstore@", "labelstore:hunter2@")
    monkeypatch.setenv("LABELSTORE_DATABASE", url)
    store = open_new(tmp_path / "labels")
    store.import_(votes("a=xx"))
    store.export(tmp_path / "out")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"hunter2" in path.read_bytes() for path in files)
    assert "postgresql://labelstore@127.0.0.1" in (store.folder / "labelstore.toml").read_text()

    monkeypatch.setenv("LABELSTORE_DATABASE", url.replace("/postgres?", "/absent?"))
    failed = command(store, "status", check=False)
    assert failed.returncode == 75
    assert "absent" in failed.stderr
    assert "hunter2" not in failed.stderr


def test_a_small_task_is_read_without_the_rows_of_a_large_one(postgres_server, tmp_path):
    url = postgres_server.new_database()
    store = open_new(tmp_path / "labels", url)
    store.import_(pd.DataFrame({"item": range(50_000), "label": "x"}), task="large")
    store.import_(votes("a=xx"), task="small")
    with psycopg.connect(url) as connection:
        query = "EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM _annotations WHERE task_id = 2"
        ([result],) = connection.execute(query).fetchone()
    passed_over = sum(n for name, n in result["Plan"].items() if name.startswith("Rows Removed"))
    assert result["Plan"]["Actual Rows"] == 2 and passed_over < 5_000
