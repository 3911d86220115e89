import os
import time
from datetime import UTC, datetime, timedelta
from functools import partial

import psutil
import pytest

import labelstore
from labelstore.api.timetable import Timetable
from labelstore.bundled import bundled
from labelstore.settings.file import SettingsFile
from labelstore.steps import jobs
from tests.support.nights import (
    add_settings,
    drop,
    learnable,
    scheduler,
    stopped,
    until,
)
from tests.support.postgres import one_back_end
from tests.support.stores import command, labels, rows, votes


@pytest.fixture
def torch_that(tmp_path, monkeypatch):
    """Makes every training of a new process crash, or else hang and leave its id in a file."""

    def misbehave(how):
        note = tmp_path / "pid"
        then = {"crashes": "os.kill(os.getpid(), 9)", "hangs": "time.sleep(3600)"}[how]
        source = f"import os, time\nprint(os.getpid(), file=open({str(note)!r}, 'w'), flush=True)\n"
        (tmp_path / "torch.py").write_text(source + then)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        return note

    return misbehave


def once(store, *names):
    return store.schedule(*names, once=True, tell=lambda line: None)


def outcomes(store):
    return [(run["cause"], run["outcome"]) for run in reversed(store.job_runs())]


def miss_days(store, days, monkeypatch):
    """As if a scheduler had met the jobs that long ago, and the machine had been down since."""
    with monkeypatch.context() as patch:
        then = datetime.now(UTC).replace(tzinfo=None) - timedelta(days)
        patch.setattr(jobs, "now", lambda: then)
        Timetable(store.folder).adopt_jobs()


def far_from_now():
    return f'cron = "0 {(datetime.now(UTC).hour + 12) % 24} * * *"\ntimezone = "UTC"'


def test_a_scheduler_picks_up_a_dropped_file_and_labels_predictions_and_an_export_follow(
    duck_store,
):
    store = duck_store
    learnable(store, method="majority")
    with scheduler(store) as running:
        until(lambda: store.status()["scheduler_running"])
        drop(store, "monday.csv", "i0=--yyy new=xx")
        add_settings(store, bottom='[jobs.fast]\ncron = "@every 2s"\nexports = [{ to = "../out" }]')
        until(lambda: ("schedule", "succeeded") in outcomes(store))
        stopped(running)
    assert (labels(store)["i0"], labels(store)["new"]) == ("y", "x")
    predicted = dict(rows(store, "SELECT item, label FROM predictions WHERE model = 'ensemble'"))
    assert (len(predicted), predicted["i2"], predicted["i3"]) == (60, "x", "y")
    assert (store.folder.parent / "out" / "train.parquet").exists()
    assert not store.status()["scheduler_running"]


@one_back_end
def test_two_schedulers_make_up_a_missed_week_with_one_run(store, monkeypatch):
    store.import_(votes("a=xx"))
    add_settings(store, bottom=f'[jobs.daily]\n{far_from_now()}\nsteps = ["aggregate"]')
    miss_days(store, 7, monkeypatch)
    assert "missed its run" in store.status()["problems"][0]
    timetable = Timetable(store.folder)
    with scheduler(store) as first, scheduler(store) as second:
        with timetable.claim("daily", wait=True):  # until both have found it due
            assert all("making up" in each.stdout.readline() for each in (first, second))
        until(lambda: ("catch-up", "succeeded") in outcomes(store))
        time.sleep(2.5)  # the other one's next look
        stopped(first), stopped(second)
    assert outcomes(store) == [("catch-up", "succeeded")]
    assert labels(store) == {"a": "x"}
    assert store.status()["problems"] == []


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_a_job_ends_with_its_scheduler_and_stays_owed(duck_store, monkeypatch, torch_that, ending):
    store, note = duck_store, torch_that("hangs")
    learnable(store)
    store.run("aggregate")
    add_settings(store, bottom=f"[jobs.daily]\n{far_from_now()}")
    miss_days(store, 1, monkeypatch)

    def training():
        return store.status()["tasks"][0]["steps"]["train"]["state"]

    with scheduler(store) as running:
        child = psutil.Process(int(until(lambda: note.exists() and note.read_text())))
        assert (training(), outcomes(store)) == ("running", [("catch-up", "running")])
        stopped(running) if ending == "terminate" else running.kill()
        until(lambda: training() == "interrupted", 30)
    until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE, 30)
    assert outcomes(store) == [("catch-up", "interrupted")]
    assert Timetable(store.folder).job("daily").is_due


def test_a_crash_is_retried_stops_no_other_task_and_raises_the_alert(duck_store, torch_that):
    store = duck_store
    torch_that("crashes")
    learnable(store, "frail")
    store.run("aggregate")
    store.import_(votes("a=xx"), task="sound")
    add_settings(
        store,
        top='on_failure = "(echo $LABELSTORE_JOB; cat) > alert"\non_success = "touch fine"',
        bottom='[jobs.all]\nretries = 1\nretry_wait = "1s"',
    )
    assert command(store, "schedule", "--once", check=False).returncode == 75
    trainings = [run["outcome"] for run in store.runs("frail") if run["step"] == "train"]
    assert trainings == ["interrupted", "interrupted"]
    assert store.stale() == {"frail": ["train", "flag"]}
    alert = (store.folder / "alert").read_text()
    assert alert.startswith("all\n") and "frail: Its process died" in alert
    assert not (store.folder / "fine").exists()


def test_a_part_is_stopped_at_the_time_limit(duck_store, torch_that):
    torch_that("hangs")
    learnable(duck_store)
    add_settings(duck_store, bottom='[jobs.slow]\ntime_limit = "2s"')
    (report,) = once(duck_store)
    assert report.reasons == ["default: Stopped at the job's time_limit of 2s."]
    assert "running" not in [run["outcome"] for run in duck_store.runs()]


@one_back_end
def test_an_inbox_gives_each_complete_file_once_and_a_bad_one_stops_no_other(store):
    add_settings(store, bottom='[jobs.in]\nsteps = ["import"]\nsettle = "1s"')
    drop(store, "z-first.csv", "a=x", age=90)
    drop(store, "a-second.csv", "a=y", age=0)
    for unfinished in ("b.csv.part", ".b.csv.Xy12", "unknown-task/b.csv"):
        drop(store, unfinished, "b=x")
    bad = drop(store, "bad.csv", "c=x")
    bad.write_text("item,annotator,label\nc,1,x,y,z\n")
    with drop(store, "paused.csv", "d=x").open("a"):
        (report,) = once(store)
    assert rows(store, "SELECT item, label FROM votes") == [("a", "y")]
    assert [failure.may_pass for failure in report.failures] == [False]
    assert "bad.csv" in report.reasons[0] and "paused.csv is still being" in report.lines[0]

    bad.unlink()
    store.undo_import(2)
    assert once(store)[0].failures == []
    assert sorted(rows(store, "SELECT item, label FROM votes")) == [("a", "x"), ("d", "x")]
    assert once(store)[0].lines == ["Nothing new."]


def test_an_inbox_that_explorer_and_the_finder_have_used(duck_store):
    duck_store.import_(votes("a=x"), task="caf\u00e9")
    add_settings(duck_store, bottom='[jobs.in]\nsteps = ["import"]')
    for litter in ("Thumbs.db", "desktop.ini", "Icon\r"):
        drop(duck_store, litter, "litter=x")
    drop(duck_store, "cafe\u0301/votes at 9.41\u202fAM.csv", "b=x")
    assert once(duck_store)[0].failures == []
    assert rows(duck_store, "SELECT item FROM votes ORDER BY item") == [("a",), ("b",)]


def test_a_file_that_grows_while_it_settles_waits(duck_store, monkeypatch):
    add_settings(duck_store, bottom='[jobs.in]\nsteps = ["import"]')
    growing = drop(duck_store, "votes.csv", "a=x", age=0)

    def another_host_writes(event, seconds):
        growing.write_text(growing.read_text() + "b,1,")

    monkeypatch.setattr("threading.Event.wait", another_host_writes)
    assert "still being written" in once(duck_store)[0].lines[0]
    assert duck_store.tasks() == []


def test_with_several_tasks_a_file_goes_only_to_the_task_that_its_folder_names(duck_store):
    store = duck_store
    for task in ("birds", "trees"):
        store.import_(votes("a=x"), task=task)
        add_settings(store, bottom=f'[jobs.{task}]\nsteps = ["import"]\ntasks = ["{task}"]')
    drop(store, "trees/new.csv", "oak=x")
    drop(store, "loose.csv", "whose=x")
    done = command(store, "schedule", "--once", "trees", check=False)
    assert done.returncode == 1 and "subfolder" in done.stdout
    assert rows(store, "SELECT task, item FROM votes WHERE item <> 'a'") == [("trees", "oak")]
    assert [run["job"] for run in store.job_runs()] == ["trees"]


def test_an_export_is_refreshed_only_when_it_would_change(duck_store):
    store, out = duck_store, duck_store.folder.parent / "out"
    store.import_(votes("a=xx b=xy"))
    store.run()
    refresh = partial(Timetable(store.folder).refresh_export, out)
    assert [refresh({}), refresh({})] == [True, False]
    store.decide("b", label="y")
    store.run()
    assert [refresh({}), refresh({}), refresh({"min_votes": 3})] == [True, False, True]
    (out / "train.parquet").unlink()
    assert refresh({"min_votes": 3}) and (out / "train.parquet").exists()


def test_a_job_with_an_unknown_option_says_so_and_is_not_retried(duck_store):
    duck_store.import_(votes("a=xx"))
    job = '[jobs.out]\nsteps = ["export"]\nexports = [{ to = "../out", min_agrement = 1 }]'
    add_settings(duck_store, bottom=job)
    (failure,) = once(duck_store)[0].failures
    assert "no option 'min_agrement'" in failure.reason and not failure.may_pass


def test_an_alert_runs_also_when_the_store_cannot_be_reached(duck_store):
    add_settings(duck_store, top='on_failure = ["tee", "alert"]')
    (duck_store.folder / "labels.duckdb").touch()  # without the live database that belongs to it
    assert once(duck_store)[0].failures
    assert "verify --repair" in (duck_store.folder / "alert").read_text()


def test_without_settings_everything_runs_at_half_past_three(duck_store):
    duck_store.import_(votes("a=xx"))
    listing = command(
        duck_store, "schedule", "--list", env=os.environ | {"TZ": "Asia/Tokyo"}
    ).stdout
    assert "Asia/Tokyo" in listing and listing.count("03:30") == 3
    assert duck_store.job_runs() == []
    with pytest.raises(labelstore.InputError, match="The store has: nightly"):
        once(duck_store, "nighty")


def test_the_ready_schedules_are_valid_settings(tmp_path):
    schedules = list(bundled("jobs").glob("*.toml"))
    assert len(schedules) >= 2 and all(
        SettingsFile(path, tmp_path).read().jobs for path in schedules
    )
