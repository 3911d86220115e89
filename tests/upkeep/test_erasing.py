"""Deleting a task and forgetting a person leave no trace, and a later import brings none back."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labelstore
from labelstore.db import migrate
from labelstore.engine.mentions import Name
from labelstore.errors import InputError
from labelstore.upkeep import erasing
from tests.support.invoking import invoke
from tests.support.scheduling import add_settings, drop, learnable
from tests.support.stores import rows, simulated, view, votes
from tests.support.traces import size, tables, traces, views_of

NAME = "volunteer_417"
RELEASED = Path(__file__).parents[1] / "released" / "format-0001.tar.gz"


def crowd(**options):
    return simulated(**options).replace({"annotator": {"person0": NAME}})


def night(store):
    return store.schedule(once=True, tell=lambda line: None)[0]


def per_annotator(store):
    return dict(rows(store, "SELECT annotator, count(*) FROM annotations GROUP BY annotator"))


def test_a_deleted_task_leaves_no_trace_and_gives_its_space_back(store):
    store.import_(simulated(), task="kept")
    store.run()
    small = size(store)
    learnable(store, "secret_first", model_seed=3)
    random = np.random.default_rng(0)
    items = [f"secret_{random.bytes(40).hex()}" for _ in range(20_000)]
    store.import_(pd.DataFrame({"item": items, "annotator": "secret_p", "label": "x"}), task="big")
    numbers = pd.DataFrame(random.normal(size=(len(items), 40))).add_prefix("secret_")
    store.attach(numbers.assign(item=items), task="big")
    large = size(store)
    store.delete_task("big", yes=True)
    assert size(store) - small < (large - small) / 5

    drop(store, "secret_first/secret_file.csv", "i0=--y")
    drop(store, "kept/more.csv", "item0=x")
    assert not night(store).failures
    store.decide("i1", label="x", reviewer="secret_r", note="secret note", task="secret_first")
    store.rename_task("secret_first", "secret_second")
    store.export(store.folder.parent / "secret_export", task="secret_second")
    assert not night(store).failures
    kept = views_of(store, "kept")
    assert traces(store, "secret")
    assert list(store.folder.rglob("*.safetensors"))
    assert "untouched" in invoke(store, "tasks", "delete", "secret_second", "--yes").output
    assert traces(store, "secret") == []
    assert [*store.folder.rglob("*.safetensors"), *store.folder.rglob("*.pack")] == []
    assert views_of(store, "kept") == kept
    assert "kept, aggregate" in rows(store, "SELECT message FROM job_runs WHERE job_run = 1")[0][0]


def test_the_inbox_does_not_bring_a_deleted_task_back(duck_store):
    add_settings(duck_store, bottom='[jobs.nightly]\nsteps = ["import"]')
    drop(duck_store, "secret.csv", "a=xx")
    night(duck_store)
    duck_store.delete_task("default", yes=True)
    assert night(duck_store).lines == ["Nothing new."]
    assert traces(duck_store, "secret") == []


def test_a_forgotten_name_leaves_no_trace_and_the_votes_stay(new_store, tmp_path):
    store, given = new_store(), crowd()
    given["vote_id"] = given["annotator"] + "/" + given["item"]
    given.to_csv(tmp_path / f"by_{NAME.upper()}.csv", index=False)
    store.import_(tmp_path / f"by_{NAME.upper()}.csv", task="long")
    sheet = pd.DataFrame({"item": ["a", "b"], NAME: ["x", "y"], "other": ["x", "x"]})
    store.import_(sheet, task="wide", annotators=f"{NAME},other")
    store.ban("other", NAME, task="wide")
    store.unban("other", task="wide")
    chances = pd.DataFrame({"item": ["a", "b"], "x": [0.9, 0.4], "y": [0.1, 0.6]})
    store.attach(chances, predictions=NAME, out_of_sample=True, task="wide")
    store.import_(votes("a=xx"), task="reviewed")
    store.decide("a", label="x", reviewer=NAME, note=f"{NAME} was sure", task="reviewed")
    machine = pd.DataFrame({"item": ["m"], "annotator": [NAME], "label": ["x"]})
    store.import_(machine, source="machine", task="machine")
    drop(store, f"reviewed/{NAME}.csv", "b=xx")
    drop(store, f"reviewed/bad {NAME}.csv", "")
    assert len(night(store).failures) == 1
    (store.folder / "inbox" / "reviewed" / f"bad {NAME}.csv").unlink()
    [(key,)] = rows(store, f"SELECT DISTINCT name_key FROM _annotators WHERE name = '{NAME}'")
    before = per_annotator(store)

    forgotten = store.forget(NAME)
    new = forgotten.new_name
    assert traces(store, NAME) == traces(store, str(key)) == []
    assert forgotten.tasks == ["long", "wide", "reviewed", "machine"]
    assert forgotten.remains_in == [f"the name of {Path('inbox', 'reviewed', NAME)}.csv"]
    assert per_annotator(store) == {new if who == NAME else who: n for who, n in before.items()}
    assert rows(store, "SELECT annotator FROM annotator_quality WHERE banned") == [(new,)]
    assert rows(store, "SELECT reviewer, note FROM decisions") == [(new, f"{new} was sure")]
    assert not store.stale("aggregate")
    assert not night(store).failures
    store.import_(sheet, task="wide")
    store.import_(sheet, task="wide", annotators=f"{NAME},other")
    store.import_(tmp_path / f"by_{NAME.upper()}.csv", task="long")
    assert traces(store, NAME) == []
    assert sum(per_annotator(store).values()) == sum(before.values())

    rebuilt = new_store()
    rebuilt.import_(given.replace({"annotator": {NAME: new}}), task="long")
    rebuilt.run()
    for name in ("item_quality", "annotator_quality"):
        of_task = f"{name} WHERE task = 'long'"
        pd.testing.assert_frame_equal(view(store, of_task), view(rebuilt, of_task))


def test_the_stores_own_backup_goes_too_and_the_store_stays_whole(store):
    store.import_(crowd())
    store._workspace.db._back_up(migrate.HEAD)
    assert any("format" in place for place in traces(store, NAME))
    assert store.forget(NAME).backup_removed
    assert traces(store, NAME) == []
    invoke(store, "verify")


def test_copiers_are_not_named_in_old_runs_or_jobs(duck_store):
    random = np.random.default_rng(0)
    given = simulated(items=300)
    bot = pd.DataFrame({"item": given["item"].unique()})
    bot["label"] = random.choice(["ash", "elm", "fir", "oak"], len(bot))
    duck_store.import_(pd.concat([given, bot.assign(annotator="1"), bot.assign(annotator="bot")]))
    night(duck_store)
    first = "SELECT summary, message FROM runs, job_runs WHERE run = 1"
    [(summary, message)] = rows(duck_store, first)
    before = json.loads(summary)
    assert "1 + bot" in message
    new = duck_store.forget("1").new_name
    [(summary, after)] = rows(duck_store, first)
    kept = before["message"].splitlines()[0]
    assert json.loads(summary) == before | {"copies": [[new, "bot"]], "message": kept}
    assert after.splitlines() == [line for line in message.splitlines() if "1 + bot" not in line]


def test_forgetting_in_one_task_says_where_the_name_still_stands(duck_store):
    duck_store.import_(crowd(), task="one")
    duck_store.import_(crowd().replace({"item": {"item0": f"{NAME}.jpg"}}), task="two")
    other = views_of(duck_store, "two")
    said = invoke(duck_store, "annotators", "forget", NAME, "--task", "one").output
    assert "left as they are: annotators' names, item ids." in said
    assert rows(duck_store, f"SELECT DISTINCT task FROM votes WHERE annotator = '{NAME}'") == [
        ("two",)
    ]
    assert views_of(duck_store, "two") == other
    with pytest.raises(InputError, match="no annotator or reviewer"):
        duck_store.forget(NAME, task="one")


@pytest.mark.parametrize(
    ("old", "how", "text", "expected"),
    [
        ("1", "in_list", "ban 11, 1, 21", "ban 11, N, 21"),
        ("ban", "in_list", "ban ban", "ban N"),
        ("x, y", "in_list", "unban z, x, y", "unban z, N"),
        ("1", "in_path", "inbox/1.csv", "inbox/N.csv"),
        ("1", "in_path", "week_1.csv", "week_1.csv"),
        ("a", "in_path", "a table", "a table"),
        ("rater", "in_path", "Rater_may.csv", "N_may.csv"),
        ("rater", "in_path", "rater_2.csv", "rater_2.csv"),
        ("1", "in_prose", "Is 0.1 of 1,200. Ask 1 again. Done.", "Is 0.1 of 1,200. Done."),
        ("a. b", "in_prose", "Ask a. b again.", "Ask N again."),
        ("王小明", "in_path", "王小明的标注.csv", "N的标注.csv"),
        ("李明", "in_prose", "是橡树。我问了李明他说是。", "是橡树。"),
        ("김민수", "in_prose", "김민수가 확인함", ""),
        ("rater", "in_path", "byRater2024.csv", "byN2024.csv"),
        ("rater", "in_path", "raters.csv", "raters.csv"),
        ("w417", "in_path", "w4170 aw417 w417b.csv", "w4170 aw417 w417b.csv"),
        ("night owl", "in_path", "Night_Owl.csv", "N.csv"),
        ("1", "in_id", "1-17", "1-17"),
        ("4170", "in_id", "4170-94170", "N-94170"),
    ],
)
def test_taking_a_name_out_spoils_no_other_text(old, how, text, expected):
    assert getattr(Name(old, "N", ["rater_2"]), how)(text) == expected


MARKS = {
    "none": lambda given: given,
    "ids": lambda given: given.assign(vote_id=given["annotator"] + ":" + given["item"]),
    "times": lambda given: given.assign(
        time=pd.Timestamp("2024-03-01") + pd.to_timedelta(given.index + 1, "s")
    ),
    "days": lambda given: given.assign(time="2024-03-01"),
}


@pytest.mark.parametrize("marks", MARKS)
def test_a_longer_export_neither_doubles_the_votes_nor_brings_the_name_back(store, marks):
    given = MARKS[marks](crowd())
    store.import_(given[:150])
    new = store.forget(NAME).new_name
    assert store.import_(given[:150])[0].batch is None
    assert store.import_(given.sample(frac=1, random_state=0))[0].n_added == len(given) - 150
    assert per_annotator(store) == dict(given["annotator"].replace(NAME, new).value_counts())
    assert traces(store, NAME) == []


def test_times_alone_identify_a_person_even_after_an_undo(duck_store):
    theirs = MARKS["times"](crowd()).query("annotator == @NAME")
    (first,) = duck_store.import_(theirs[:20])
    new = duck_store.forget(NAME).new_name
    duck_store.undo_import(first.batch)
    duck_store.import_(theirs[18:])
    assert rows(duck_store, "SELECT DISTINCT annotator FROM votes") == [(new,)]


@pytest.mark.parametrize("marks", ["none", "days", "row numbers"])
def test_a_newcomer_who_agrees_is_not_taken_for_the_forgotten(duck_store, marks):
    theirs = crowd().query("annotator == @NAME")
    newcomer = theirs.assign(annotator="newcomer")
    if marks == "row numbers":
        newcomer.iloc[0, 2] = "yew"
    mark = MARKS.get(marks, lambda given: given.assign(vote_id=range(len(given))))
    duck_store.import_(mark(theirs))
    new = duck_store.forget(NAME).new_name
    duck_store.import_(mark(newcomer), rows=None if marks == "row numbers" else "new")
    assert per_annotator(duck_store) == {new: len(theirs), "newcomer": len(theirs)}


def test_of_two_names_with_the_same_votes_the_one_in_its_old_place_is_the_person(duck_store):
    given = votes("a=xxy b=yy-").replace({"annotator": {"1": NAME}})
    duck_store.import_(given)
    new = duck_store.forget(NAME).new_name
    longer = pd.concat([given, given.query("annotator == @NAME").assign(annotator="newcomer")])
    with pytest.raises(InputError, match=f"write {new} for the one"):
        duck_store.import_(pd.concat([votes("c=-xx d=-xx e=-xx"), longer]))
    duck_store.import_(longer)
    assert per_annotator(duck_store) == {new: 2, "2": 2, "3": 1, "newcomer": 2}


@pytest.mark.parametrize(
    "arguments", [("tasks", "delete", NAME, "--yes"), ("annotators", "forget", NAME)]
)
def test_an_erasure_that_was_killed_is_finished_by_running_it_again(store, arguments):
    store.import_(crowd(), task=NAME if "tasks" in arguments else None)
    dying = """import os
from labelstore import cli
from labelstore.upkeep import erasing
erasing.clear_files = lambda workspace: os._exit(9)
cli.main()"""
    line = [sys.executable, "-c", dying, "--store", store.folder, *arguments]
    assert subprocess.run(line).returncode == 9
    assert erasing.is_unfinished(store._workspace)
    assert "Finished" in invoke(store, *arguments).output
    assert not erasing.is_unfinished(store._workspace)
    assert traces(store, NAME) == []


def test_a_backup_keeps_nothing_of_an_erasure_that_was_cut_short(duck_store, monkeypatch, tmp_path):
    duck_store.import_(crowd())
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(erasing, "clear_files", lambda workspace: 1 / 0)
        duck_store.forget(NAME)
    assert "erasure" in "".join(duck_store.status()["problems"])
    assert traces(labelstore.open(duck_store.copy(tmp_path / "backup").folder), NAME) == []


def test_a_longer_file_of_their_votes_alone_is_asked_about(duck_store):
    theirs = votes(" ".join(f"i{n}={'xy'[n % 2]}" for n in range(11))).assign(annotator=NAME)
    duck_store.import_(theirs[:10])
    new_name = duck_store.forget(NAME).new_name
    with pytest.raises(InputError, match="--rows cumulative if that is the same person"):
        duck_store.import_(theirs)
    duck_store.import_(theirs, rows="cumulative")
    assert per_annotator(duck_store) == {new_name: 11}


def test_the_released_store_is_erased_with_the_backup_of_its_format(tmp_path):
    with tarfile.open(RELEASED) as archive:
        archive.extractall(tmp_path, filter="data")
    store = labelstore.open(tmp_path / "store")
    kept = views_of(store, "stars")
    assert any("backup-format" in place for place in traces(store, "great skua"))
    assert "backup of its older format" in invoke(store, "tasks", "delete", "birds", "--yes").output
    for text in ("birds", "great skua", "seen twice"):
        assert traces(store, text) == []
    assert views_of(store, "stars") == kept
    assert [*store.folder.rglob("*.safetensors"), *store.folder.rglob("*.pack")] == []

    history = rows(store, "SELECT summary FROM runs ORDER BY run")
    assert not store.forget("a").backup_removed
    assert "'a'" not in repr([held for name, held in tables(store) if "_annotators" in name])
    assert rows(store, "SELECT summary FROM runs ORDER BY run")[: len(history)] == history
