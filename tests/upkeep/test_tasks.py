"""Listing and renaming tasks, and work that is under way when a task is renamed or deleted."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import pandas as pd
import pytest

from labelstore.engine import running
from labelstore.errors import InputError
from labelstore.steps import aggregate, attach, ingest
from tests.support.invoking import invoke
from tests.support.scheduling import add_settings, drop
from tests.support.stores import command, rows, simulated, votes
from tests.support.traces import tables, views_of

EDITS = {
    "renamed": lambda store: store.rename_task("birds", "gulls"),
    "deleted": lambda store: store.delete_task("birds", yes=True),
}


def night(store):
    (report,) = store.schedule(once=True, tell=lambda line: None)
    assert not report.failures, report.reasons


def test_tasks_are_listed_with_their_sizes(store):
    store.import_(votes("a=xxy b=y-y"), task="birds")
    store.import_(votes("a=1"), task="stars", kind="ordinal")
    store.decide("a", label="y", task="birds")
    assert store.tasks() == ["birds", "stars"]
    listed = [" ".join(line.split()) for line in invoke(store, "tasks").output.splitlines()[2:]]
    assert listed == ["birds class 2 3 5 0 1 0 0", "stars ordinal 1 1 1 0 0 0 0"]


def test_renaming_changes_no_result_and_no_staleness(store):
    store.import_(simulated(), task="brids")
    store.configure("brids", model_seed=7, min_agreement=0.6)
    store.run()
    before, settings = views_of(store, "brids"), store.settings("brids")
    invoke(store, "tasks", "rename", "brids", "birds")
    after = views_of(store, "birds")
    assert "task renamed,from brids" in after.pop("events")
    assert after == {name: before[name] for name in after}
    assert (store.tasks(), store.settings("birds")) == (["birds"], settings)
    assert all(run.reused for run in store.run())
    assert store.status()["problems"] == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("a", "b", "already"),
        ("a", "", "1 to 200"),
        ("a", "x\ny", "one line"),
        ("c", "d", "no task"),
    ],
)
def test_a_bad_rename_changes_nothing(duck_store, old, new, cause):
    for task in "ab":
        duck_store.import_(votes("i=x"), task=task)
    duck_store.configure("b", model_seed=3)
    with pytest.raises(InputError, match=cause):
        duck_store.rename_task(old, new)
    assert (duck_store.tasks(), duck_store.settings("b")["model_seed"]) == (["a", "b"], 3)


def test_an_inbox_folder_of_the_old_name_feeds_the_task_until_another_takes_the_name(duck_store):
    store, counts = duck_store, "SELECT task, count(*) FROM votes GROUP BY 1 ORDER BY 1"
    store.import_(votes("a=x"), task="birds")
    add_settings(store, bottom='[jobs.nightly]\nsteps = ["import"]')
    drop(store, "birds/1.csv", "b=x")
    night(store)
    store.rename_task("birds", "gulls")
    drop(store, "birds/2.csv", "c=x")
    night(store)
    assert rows(store, counts) == [("gulls", 3)]
    assert "1.csv" not in rows(store, "SELECT message FROM job_runs WHERE job_run = 2")[0][0]

    store.import_(votes("z=x"), task="birds")
    drop(store, "birds/3.csv", "d=x")
    night(store)
    assert rows(store, counts) == [("birds", 2), ("gulls", 3)]


def test_deleting_without_yes_only_says_what_would_go(duck_store):
    duck_store.import_(votes("a=xxy b=y-y"), task="birds")
    before = list(tables(duck_store))
    done = command(duck_store, "tasks", "delete", "birds", check=False)
    assert done.returncode == 1
    assert "items: 2, annotators: 3, annotations: 5" in done.stderr
    assert list(tables(duck_store)) == before


@pytest.mark.parametrize(
    "line",
    [
        'tasks = ["birds"]',
        'import_options = {task = "birds"}',
        'exports = [{to="o", task="birds"}]',
    ],
)
def test_a_task_that_a_job_names_is_not_deleted(duck_store, line):
    duck_store.import_(votes("a=x"), task="birds")
    add_settings(duck_store, bottom=f"[jobs.weekly]\n{line}")
    with pytest.raises(InputError, match=rf"`{line.split()[0]}` of \[jobs.weekly\]"):
        duck_store.delete_task("birds", yes=True)
    assert duck_store.tasks() == ["birds"]


def test_deleting_the_last_task_leaves_a_store_that_works_and_reuses_no_id(store):
    store.import_(votes("a=xx"), task="birds")
    store.configure(model_seed=5)
    store.run()
    store.delete_task("birds", yes=True)
    assert (store.tasks(), rows(store, "SELECT * FROM item_quality")) == ([], [])
    assert invoke(store, "tasks").output == "None.\n"
    assert store.status()["problems"] == []
    store.import_(votes("b=yy"), task="birds")
    store.run()
    assert rows(store, "SELECT task_id FROM _tasks") == [(2,)]
    assert rows(store, "SELECT item, label FROM item_quality") == [("b", "y")]
    assert store.settings()["model_seed"] != 5


@pytest.mark.parametrize("edit", EDITS)
def test_a_running_step_is_waited_for(store, edit):
    store.import_(votes("a=xx"), task="birds")
    workspace, begun, may_end = store._workspace, threading.Event(), threading.Event()

    def compute(job, read):
        begun.set()
        may_end.wait(60)
        return aggregate.STEP.compute(job, read)

    slow = replace(aggregate.STEP, compute=compute)
    with ThreadPoolExecutor(2) as threads:
        run = threads.submit(running.run, workspace, workspace.task(), slow)
        assert begun.wait(60)
        edited = threads.submit(EDITS[edit], store)
        ended_early = wait([edited], 2).done
        may_end.set()
    assert not ended_early
    assert (run.result().outcome, edited.exception()) == ("succeeded", None)
    assert rows(store, "SELECT count(*) FROM _consensus") == [(int(edit == "renamed"),)]


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("work", ["import", "attach", "run"])
def test_work_that_began_before_the_edit_stops_and_leaves_nothing(
    duck_store, monkeypatch, edit, work
):
    store = duck_store
    store.import_(votes("a=xx"), task="birds")
    texts = pd.DataFrame({"item": ["a", "b"], "text": ["one", "two"]})
    module, function, do = {
        "import": (ingest, "_encode", lambda: store.import_(votes("b=yy"), task="birds")),
        "attach": (attach, "_open", lambda: store.attach(texts, task="birds")),
        "run": (running, "run", lambda: store.run("aggregate")),
    }[work]
    original, edited = getattr(module, function), []

    def after_the_edit(*arguments, **options):
        EDITS[edit](store)
        edited.extend(tables(store))
        return original(*arguments, **options)

    monkeypatch.setattr(module, function, after_the_edit)
    with pytest.raises(InputError, match=f"was {edit}|deleted or renamed|no task 'birds'"):
        do()
    assert list(tables(store)) == edited
