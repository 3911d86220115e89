"""A store that the user may not write, such as a backup on a read-only mount."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import labelstore
from labelstore.engine.workspace import Workspace
from tests.support import used_store
from tests.support.stores import votes

# Without this capability, root is bound by a file's mode as any owner is.
BOUND = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
COMMANDS = """
import sys
from labelstore.cli import program
for line in sys.argv[2:]:
    program.commands()(["--store", sys.argv[1], *line.split("|")], standalone_mode=False)
"""

pytestmark = pytest.mark.skipif(
    bool(BOUND) and subprocess.run([*BOUND, "true"]).returncode != 0,
    reason="root cannot drop its privileges here",
)


def read_only(store, *commands):
    """Run commands, whose arguments `|` separates. They must leave no temporary file."""
    temporary = store.folder.parent / "temporary"
    temporary.mkdir(exist_ok=True)
    subprocess.run(["chmod", "-R", "a-w", store.folder], check=True)
    done = subprocess.run(
        [*BOUND, sys.executable, "-c", COMMANDS, store.folder, *commands],
        cwd=store.folder.parent,
        env=os.environ | {"TMPDIR": str(temporary)},
        capture_output=True,
        text=True,
    )
    subprocess.run(["chmod", "-R", "u+w", store.folder], check=True)
    assert not list(temporary.glob("labelstore-*"))
    return done


def test_it_can_be_read_exported_and_copied_with_its_unpublished_and_stale_parts(tmp_path):
    store = used_store.build(tmp_path / "labels")
    store.import_(votes("late=xx").assign(label="oak"), task="trees")
    store.decide("item2", label="fir", task="trees")
    done = read_only(
        store,
        "status",
        "explain|item1|--task|trees",
        "sql|SELECT item FROM decisions|--output|decided.csv",
        "export|out|--task|trees|--where|n_votes > 0",
        "report",
        "verify",
        "copy|restored",
    )
    assert done.returncode == 0 and "The store is whole." in done.stdout, done.stderr
    assert sorted((tmp_path / "decided.csv").read_text().split()) == ["item", "item1", "item2"]

    restored = labelstore.open(tmp_path / "restored")
    assert used_store.records(restored) == used_store.records(store)
    assert restored.folder.stat().st_mode & 0o200
    store.export(tmp_path / "expected", task="trees")
    for split in ("train", "val", "test"):
        exported, expected = (tmp_path / f"{name}/{split}.parquet" for name in ("out", "expected"))
        assert exported.read_bytes() == expected.read_bytes()


def test_a_backup_of_an_older_format_can_be_restored(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released" / "format-0001.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    store = labelstore.open(tmp_path / "store")
    done = read_only(store, "sql|SELECT source FROM annotator_quality", "copy|restored")
    assert done.returncode == 0, done.stderr
    assert used_store.records(labelstore.open(tmp_path / "restored")) == used_store.records(store)


@pytest.mark.parametrize("change", ["decide|a|--label|x", "run", "verify|--repair"])
def test_a_change_is_refused_and_not_dropped(duck_store, change):
    duck_store.import_(votes("a=xy"))
    assert "is read-only, so nothing was changed" in read_only(duck_store, change).stderr


def test_a_monitor_sees_the_scheduler_of_another_user(duck_store):
    duck_store.import_(votes("a=xy"))
    with Workspace(duck_store.folder).db.lock("scheduler"):
        assert json.loads(read_only(duck_store, "status|--json").stdout)["scheduler_running"]
    assert not json.loads(read_only(duck_store, "status|--json").stdout)["scheduler_running"]
