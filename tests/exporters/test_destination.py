"""An export appears whole or not at all, and replaces nothing but an earlier one."""

import resource
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from labelstore import InputError, UnavailableError
from labelstore.exporters import destination, manifest
from labelstore.exporters.formats import parquet
from tests.support.exported import contents
from tests.support.features import feature_frame
from tests.support.stores import command, rows, votes

KILLED_AT_A_STEP = """
import os, sys
from pathlib import Path
from labelstore.exporters import destination, manifest

steps = iter(range(int(sys.argv[2])))
def die_in_time(event, _):
    if event in ("os.rename", "shutil.rmtree", "shutil.copymode") and next(steps, None) is None:
        os.kill(os.getpid(), 9)

sys.addaudithook(die_in_time)
with destination.replacing(Path(sys.argv[1])) as draft:
    (draft / "images").mkdir()
    for name in ("train", "extra", "images/a"):
        (draft / name).write_text("new")
    manifest.write(draft, {})
"""


@pytest.fixture
def out(tmp_path):
    (tmp_path / "exports").mkdir()
    return tmp_path / "exports" / "out"


def write(folder, text, names=("train", "test", "images/a")):
    with destination.replacing(folder) as draft:
        for name in names:
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)
        manifest.write(draft, {})
    return contents(folder)


def fail_to_write(folder):
    with pytest.raises(ZeroDivisionError), destination.replacing(folder):
        _ = 1 / 0


@pytest.mark.parametrize("foreign", ["manifest.json", "train", "notes/a.txt"])
def test_a_folder_that_is_no_export_is_refused(out, foreign):
    (out / foreign).parent.mkdir(parents=True)
    (out / foreign).write_text('{"files": ["train"]}')
    before = contents(out.parent)
    with pytest.raises(InputError, match="new or empty folder"):
        write(out, "new")
    assert contents(out.parent) == before


def test_only_what_the_manifest_lists_is_replaced(out):
    write(out, "old")
    (out / "notes.txt").write_text("mine")
    found = write(out, "new", ["val"])
    assert found.keys() == {"manifest.json", "val", "notes.txt"}
    assert found["notes.txt"] == b"mine"
    with pytest.raises(InputError, match=r"notes\.txt is no part"):
        write(out, "newer", ["notes.txt"])
    assert contents(out) == found

    write(out, "new")
    (out / "images" / "mine").write_text("mine")
    with pytest.raises(InputError, match="mine is no part"):
        write(out, "newer")


def test_a_manifest_cannot_name_files_outside_its_folder(out):
    write(out, "old", ["train"])
    (out.parent / "precious").write_text("mine")
    (out / "manifest.json").write_text('{"labelstore": "1", "files": ["train", "../precious"]}')
    write(out, "new")
    assert (out.parent / "precious").read_text() == "mine"


def test_a_link_and_the_working_folder_stay_what_they_are(out, monkeypatch):
    out.mkdir()
    (link := out.with_name("link")).symlink_to(out)
    assert write(link, "old") == contents(out)
    assert link.is_symlink()
    monkeypatch.chdir(out)
    write(Path(), "new")
    assert Path("train").read_text() == "new"


def test_two_exports_do_not_share_a_folder(out):
    with destination.replacing(out) as draft:
        with pytest.raises(UnavailableError, match="Another export"):
            write(out, "second")
        manifest.write(draft, {})
    assert contents(out).keys() == {"manifest.json"}


@pytest.mark.parametrize("before", ["nothing", "an export", "an export and notes"])
def test_a_kill_at_any_step_leaves_no_mixture_and_loses_nothing(out, before):
    new = write(out.with_name("new"), "new", ("train", "extra", "images/a"))
    for step in count():
        folder = out.with_name(str(step))
        old = write(folder, "old") if before != "nothing" else {}
        notes = {"notes": b"mine"} if "notes" in before else {}
        for name, data in notes.items():
            (folder / name).write_bytes(data)
        done = subprocess.run([sys.executable, "-c", KILLED_AT_A_STEP, folder, str(step)])
        whole = (old | notes, new | notes)
        if (found := contents(folder)) not in whole:
            assert notes or sys.platform != "linux"
            assert "manifest.json" not in found
            assert any(found.items() <= one.items() for one in whole)
        fail_to_write(folder)
        assert contents(folder) in whole
        assert not list(out.parent.glob(".*"))
        if done.returncode != -signal.SIGKILL:
            break
    assert step > 0
    assert contents(folder) == new | notes


def test_a_file_that_cannot_be_moved_brings_the_earlier_export_back(out, monkeypatch):
    write(out, "old")
    (out / "notes").write_text("mine")
    before, rename = contents(out), Path.rename

    def refuse(path, to):
        if path.parent.name == "new" and path.name == "train":
            raise PermissionError(13, "In use")
        return rename(path, to)

    monkeypatch.setattr(Path, "rename", refuse)
    with pytest.raises(UnavailableError, match="In use"):
        write(out, "new")
    assert contents(out) == before


def test_an_earlier_export_survives_a_disk_that_fills(duck_store, out):
    items = [f"i{n}" for n in range(4000)]
    duck_store.import_(votes(" ".join(f"{item}=x" for item in items)))
    duck_store.export(out)
    before = contents(out.parent)
    features = np.random.default_rng(0).random((4000, 1000), np.float32)
    duck_store.attach(feature_frame(items, features))

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12 << 20, 12 << 20))

    done = command(duck_store, "export", out, check=False, preexec_fn=small_files)
    assert done.returncode == 75
    assert f"{out} could not be written" in done.stderr
    assert contents(out.parent) == before
    outcomes = rows(duck_store, "SELECT outcome FROM runs WHERE step = 'export' ORDER BY run")
    assert outcomes == [("succeeded",), ("failed",)]


def test_the_store_takes_changes_while_files_are_written(store, out, monkeypatch):
    store.import_(votes("a=xx b=yy"))
    write_parquet = parquet.write_parquet

    def interrupted(file, batches):
        store.decide("a", label="y")
        assert rows(store, "SELECT label FROM item_quality WHERE item = 'a'") == [("y",)]
        assert not out.exists()
        return write_parquet(file, batches)

    monkeypatch.setattr(parquet, "write_parquet", interrupted)
    splits = store.export(out).manifest["splits"]
    assert sum(split["items_by_class"]["x"] for split in splits.values()) == 1


def test_the_stores_own_files_are_no_destination(odd_store):
    store = odd_store("class")
    with pytest.raises(InputError, match="part of the store"):
        store.write_sql("SELECT 1", store.folder / "labels.duckdb", "csv")
    with pytest.raises(InputError, match="new or empty folder"):
        store.export(store.folder)
