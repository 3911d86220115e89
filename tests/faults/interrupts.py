"""The interrupt trial: Ctrl-C at random moments of every command, each in a process of its own.

    python -m tests.faults.interrupts --interrupts 200 [--postgres]

The command must end within two seconds, with its documented code and no traceback. Its message
must list exactly the changes that the store and the files then show, and the store must be whole.
Every other interrupt comes just after a write has begun, where the locks and commits are.
"""

import argparse
import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import labelstore
from tests.support import postgres, used_store
from tests.support.stores import rows, simulated

PROMPTLY = 2.0
SERVERS = ("review --port 0", "schedule")
COMMANDS = (
    "import more.csv --task trees",
    "gold gold.csv --task trees",
    "attach features.csv --task trees",
    "detach images --task trees",
    "run --force",
    "run aggregate --task trees --method majority",
    "sql 'SELECT * FROM votes' --output out.csv",
    "sql 'SELECT max(md5(CAST(n AS varchar))) FROM generate_series(1, 3000000) AS t(n)'",
    "export out --task trees",
    "decide item7 --label ash --task trees",
    "queue out.xlsx --task trees",
    "verdicts verdicts.csv --task trees",
    "explain item1 --task trees",
    "compare --task trees --labels consensus,votes --seeds 1",
    "report --output out.html",
    "status",
    "runs",
    "copy out",
    "verify --repair",
    "classes merge ash elm --task trees",
    "annotators ban person1 --task trees",
    "annotators forget person1",
    "tasks rename lines verses",
    "tasks delete lines --yes",
    "schedule --once",
    "--store out demo",
    *SERVERS,
)


class Trial:
    def __init__(self, scratch, seed, server=None):
        self.template, self.work = scratch / "template", scratch / "work"
        self.server, self.draw = server, random.Random(seed)
        self.store = used_store.build(scratch / "labels")
        self.template.mkdir()
        more = simulated(items=90, annotators=9, seed=1)
        more.assign(annotator="new " + more["annotator"]).to_csv(
            self.template / "more.csv", index=False
        )
        (self.template / "gold.csv").write_text("item,label\nitem8,oak\n")
        (self.template / "features.csv").write_text("item,f0,f1,f2,f3\nitem8,1,2,3,4\n")
        (self.template / "verdicts.csv").write_text("item,verdict\nitem9,remove\n")
        self.seconds = dict.fromkeys(SERVERS, 3.0)
        self.slowest = 0.0

    def run(self, command, *, at_a_write):
        """How it ended: `finished` if it did so before the interrupt could come."""
        if command not in self.seconds:
            self._fresh_store()
            started = time.monotonic()
            with self._start(command) as process:
                errors = process.communicate()[1]
            assert process.returncode == 0, f"{command}: {errors}"
            self.seconds[command] = time.monotonic() - started
        store = self._fresh_store()
        before = _changes(store)
        with self._start(command) as process:
            try:
                self._wait_for_the_moment(process, command, at_a_write)
                if process.poll() is not None:
                    return "finished"
                process.send_signal(signal.SIGINT)
                sent = time.monotonic()
                errors = process.communicate(timeout=30)[1]
            finally:
                process.kill()
        self.slowest = max(self.slowest, time.monotonic() - sent)
        where = f"{command}: code {process.returncode}, {errors!r}"
        assert not re.search("Traceback|Error|Exception|fault", errors), where
        assert process.returncode in (0, 130), where
        assert (process.returncode == 130) == ("Interrupted." in errors), where
        for damage in store.verify().damage:
            assert "erasure" in damage and "erasure" in errors, (where, damage)
        if process.returncode == 0:
            return "stopped" if command in SERVERS else "completed"
        if "demo" in command:
            store, before = labelstore.open(self.work / "out"), set()
        if "whole or not at all" not in errors:
            self._require_true(errors, store, before, where)
        return "saved some" if "Saved:" in errors else "saved nothing"

    def _require_true(self, errors, store, before, where):
        lines = re.findall(r"^  (.*)", errors.partition("Interrupted.")[2], re.MULTILINE)
        told_files = [line for line in lines if line.startswith("the ")]
        told_settings = [line for line in lines if ": settings (" in line]
        changes = _changes(store) - before
        if "Being saved" not in errors:
            assert len(lines) - len(told_files) - len(told_settings) == len(changes), (
                where,
                changes,
            )
        for _, _, kind in changes:
            assert any(kind in line for line in lines), (where, changes)
        if store.folder.name == "labels":
            assert len(told_files) == len(list(self.work.glob("out*"))), where
            assert bool(told_settings) == (store.settings("trees")["method"] != "auto"), where

    def _fresh_store(self):
        shutil.rmtree(self.work, ignore_errors=True)
        shutil.copytree(self.template, self.work)
        if self.server:
            self.store.copy(self.work / "labels", database=self.server.new_database())
        else:
            shutil.copytree(self.store.folder, self.work / "labels")
        return labelstore.open(self.work / "labels")

    def _start(self, command):
        return subprocess.Popen(
            [sys.executable, "-m", "labelstore", *shlex.split(command)],
            cwd=self.work,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            # A shell has its background jobs ignore Ctrl-C, and their children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def _wait_for_the_moment(self, process, command, at_a_write):
        # Until Python has loaded the program, which starts a thread, Ctrl-C is Python's to report.
        while process.poll() is None and len(os.listdir(f"/proc/{process.pid}/task")) < 2:  # noqa: PTH208
            time.sleep(0.001)
        log = self.work / "labels/.labelstore/live.duckdb.wal"
        end = time.monotonic() + self.seconds[command] * self.draw.uniform(at_a_write / 2, 1)
        while process.poll() is None and time.monotonic() < end:
            if at_a_write and log.exists():
                return time.sleep(self.draw.uniform(0, 0.1))
            time.sleep(0.001)
        return None


def _changes(store):
    """The events and finished runs. Private tables, since views leave out a deleted task."""
    if not (store.folder / ".labelstore").exists() or not _has_tables(store):
        return set()
    return {
        *rows(store, "SELECT 'event', revision, kind FROM _events"),
        *rows(store, "SELECT 'run', run_id, step FROM _runs WHERE outcome = 'succeeded'"),
    }


def _has_tables(store):
    return store.folder.name == "labels" or (store.folder / ".labelstore/live.duckdb").exists()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--interrupts", type=int, default=200)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    server, tally = postgres.Server() if options.postgres else None, Counter()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            trial = Trial(Path(scratch), options.seed, server)
            while (n := tally.total() - tally["finished"]) < options.interrupts:
                command = COMMANDS[n % len(COMMANDS)]
                tally[trial.run(command, at_a_write=trial.draw.random() < 0.5)] += 1
    finally:
        if server:
            server.close()
    print(f"{dict(tally)}. The slowest ended {trial.slowest:.2f} s after its interrupt.")
    assert trial.slowest < PROMPTLY
    print("Every check held.")


if __name__ == "__main__":
    main()
