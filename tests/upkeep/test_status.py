import json

import pytest

from labelstore import InputError
from labelstore.steps import sequence
from tests.support.scheduling import add_settings
from tests.support.stores import command, votes


def states(store, task=None):
    return [step["state"] for step in store.status(task)["tasks"][0]["steps"].values()]


def test_status_follows_a_task_through_new_votes_and_settings(store):
    store.import_(votes("a=xxy b=yy"))
    assert states(store) == ["never run"] * 3
    store.run(method="majority")
    assert states(store) == ["up to date"] * 3
    store.configure(many_votes=3)
    assert states(store) == ["up to date", "up to date", "stale"]
    assert store.status()["tasks"][0]["steps"]["flag"]["causes"] == ["setting many_votes"]
    store.import_(votes("a=---yy"))
    assert store.status()["tasks"][0]["steps"]["aggregate"]["causes"] == ["new votes"]
    assert store.stale("aggregate") == {"default": ["aggregate"]}
    store.run("aggregate")
    summary = store.runs()[0]["summary"]
    assert (summary["new_votes"], summary["labels_changed"]) == (2, 1)
    assert store.stale() == {"default": ["flag"]}


def test_status_agrees_with_what_a_run_then_does(duck_store):
    store = duck_store
    changes = [
        lambda: store.import_(votes("a=xxy b=yy")),
        lambda: None,
        lambda: store.decide("a", label="y"),
        lambda: store.gold(votes("b=x")[["item", "label"]]),
        lambda: store.configure(method="majority"),
        lambda: store.configure(min_suspicion=0.7),
        lambda: store.run("aggregate", force=True),
        lambda: (store.folder / ".labelstore" / "up-to-date.json").write_text('{"1 fl'),
    ]
    for change in changes:
        change()
        foretold = store.stale().get("default", [])
        assert [run.step for run in store.run() if not run.reused] == foretold
        task = store._workspace.task()
        with store._workspace.db.read() as session:
            assert not any(sequence.named(step).is_stale(session, task) for step in sequence.STEPS)
        assert store.stale() == {}


def test_one_failing_task_stops_no_other_and_status_says_why(store):
    for task in ("first", "second"):
        store.import_(votes("a=xx"), task=task)
    settings = store.folder / "labelstore.toml"
    settings.write_text(settings.read_text().replace('# method = "auto"', 'method = "dice"', 1))
    with pytest.raises(InputError, match=r"1 of 2 tasks failed.*\n  first: .*dice"):
        store.run()
    assert (states(store, "first")[0], states(store, "second")) == ("failed", ["up to date"] * 3)
    (problem,) = store.status()["problems"]
    assert problem.startswith("first, aggregate failed") and "dice" in problem


def test_settings_for_a_task_that_does_not_exist_are_named(duck_store):
    duck_store.import_(votes("a=xx"), task="birds")
    add_settings(duck_store, bottom="[tasks.bird]\nmin_votes = 3")
    done = command(duck_store, "status", "--json", "--check", check=False)
    (problem,) = json.loads(done.stdout)["problems"]
    assert done.returncode == 1 and "[tasks.bird]" in problem and "mean birds" in problem


def test_status_and_runs_read_the_live_database_and_never_publish(duck_store):
    duck_store.import_(votes("a=xy"))
    duck_store.run()
    published = duck_store.folder / "labels.duckdb"
    before = published.stat().st_ino, published.stat().st_mtime_ns
    assert duck_store.status()["tasks"][0]["open_flags"] == 1
    duck_store.decide("a", label="x")
    assert "0 open flags" in command(duck_store, "status").stdout
    assert "succeeded" in command(duck_store, "runs").stdout
    assert (published.stat().st_ino, published.stat().st_mtime_ns) == before
