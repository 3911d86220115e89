"""The damage trial: each file of a store truncated, zeroed, changed and deleted in turn.

    python -m tests.faults.damage

Every verb must then give the result that it gives on the whole store, or name the damage and
`verify --repair`. No whole file may be harmed, and a copy that succeeds must be whole. A repair
from a backup must bring everything back, or list what it could not.
"""

import argparse
import logging
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

import labelstore
from tests.support import used_store
from tests.support.stores import votes
from tests.support.used_store import records, spoil, twin

WAYS = ("truncated", "zeroed", "changed", "deleted")
KILLED_AFTER_A_DECISION = """
import labelstore, os, sys
store = labelstore.open(sys.argv[1])
with store._workspace.db.kept_open(idle_seconds=20):
    store.decide("item2", label="fir", task="trees")
    os.kill(os.getpid(), 9)
"""


def _export(store, scratch):
    store.export(scratch / "out", task="trees")
    return [pq.read_table(file).to_pylist() for file in sorted(scratch.glob("out/*.parquet"))]


def _copy(store, scratch):
    store.copy(scratch / "copy")
    copy = labelstore.open(scratch / "copy")
    assert copy.verify().damage == []
    return records(copy), copy.settings("trees")


def _status(store, scratch):
    found = store.status()
    if damage := [problem for problem in found["problems"] if "--repair" in problem]:
        raise labelstore.DamageError(damage[0])
    return [(task["task"], task["open_flags"]) for task in found["tasks"]]


def _train(store, scratch):
    store.run("train", task="trees", force=True)
    return store.arrow("SELECT item, model, label FROM predictions ORDER BY ALL").to_pylist()


READERS = {
    "status": _status,
    "explain": lambda store, _: repr(store.explain("item1", task="trees")),
    "content": lambda store, _: store.content("item3", task="trees"),
    "sql": lambda store, _: records(store),
    "copy": _copy,
    "export": _export,
    "train": _train,
}
WRITERS = {
    "import": lambda store, _: store.import_(votes("a=xy"), task="new")[0].n_added,
    "decide": lambda store, _: store.decide("item5", label="elm", task="trees"),
}


class Trial:
    def __init__(self, scratch, *, crashed):
        """`crashed` leaves a decision in the database's log, as a killed process does."""
        self.scratch = scratch
        self.store = used_store.build(scratch / "whole")
        self.backup = self.store.copy(scratch / "backup").folder
        if crashed:
            line = [sys.executable, "-c", KILLED_AFTER_A_DECISION, self.store.folder]
            assert subprocess.run(line).returncode == -signal.SIGKILL
        self.records = records(twin(self.store, scratch / "read"))
        whole = twin(self.store, scratch / "expected" / "labels")
        verbs = (READERS | WRITERS).items()
        self.expected = {name: verb(whole, whole.folder.parent) for name, verb in verbs}

    def files(self):
        folder = self.store.folder
        return sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())

    def run(self, file, how, draw):
        """Returns how many verbs gave their result, how many refused, and what repair did."""
        work = self.scratch / "work"
        shutil.rmtree(work, ignore_errors=True)
        folder = twin(self.store, work / "labels").folder
        spoil(folder / file, how, draw)
        checked = twin(labelstore.open(folder), work / "checked")
        found = checked.verify().damage
        tally, where = Counter(), f"{file} {how}"
        for name, verb in (READERS | WRITERS).items():
            try:
                result = verb(labelstore.open(folder), work)
            except labelstore.LabelstoreError as error:
                assert "verify --repair" in str(error), f"{where}, {name}: {error}"
                assert found, f"{where}: {name} finds what verify does not: {error}"
                tally["named the damage"] += 1
            else:
                assert result == self.expected[name], f"{where}: {name} gave a wrong result"
                tally["right"] += 1
        assert (work / "copy").exists() or not list(work.glob(".copy*")), where
        if file.name != "labels.duckdb":
            _read_every_table(folder / "labels.duckdb")

        repaired = labelstore.open(checked.folder).verify(repair=True, backup=self.backup)
        assert repaired.damage == [] == checked.verify().damage, where
        assert bool(found) <= bool(repaired.mended), where
        assert checked.settings("trees") == self.store_settings, where
        after = records(checked)
        for row in set(self.records["decisions"]) - set(after["decisions"]):
            assert any("item2" in row and "item2" in lost for lost in repaired.lost), where
        assert (after == self.records) == (not repaired.lost), f"{where}: {repaired.lost}"
        assert repaired.lost or _export(checked, work / "again") == self.expected["export"], where
        tally["lost a change"] += bool(repaired.lost)
        return tally

    @property
    def store_settings(self):
        return self.expected["copy"][1]


def _read_every_table(database):
    with duckdb.connect(database, read_only=True) as client:
        for (table,) in client.sql("SELECT table_name FROM duckdb_tables()").fetchall():
            client.sql(f"FROM {table}").fetchall()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    draw = random.Random(parser.parse_args().seed)
    logging.disable()
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    for crashed in (False, True):
        with tempfile.TemporaryDirectory() as scratch:
            trial, tally = Trial(Path(scratch), crashed=crashed), Counter()
            files = [
                f for f in trial.files() if not crashed or f.name.startswith(("live", "events"))
            ]
            for file in files:
                for how in WAYS:
                    tally += trial.run(file, how, draw)
            state = "after a kill" if crashed else "at rest"
            print(
                f"A store {state}, {len(files)} files, {len(WAYS)} ways: {dict(tally)}", flush=True
            )
    print("Every check held.")


if __name__ == "__main__":
    main()
