"""The kill trial: `kill -9` and full disks at random moments of every kind of work.

    python -m tests.faults.kills                    # 200 kills, and 60 disks full by a size limit
    python -m tests.faults.kills --disk /mnt/small  # really fills this small file system instead

Two stores go through the same nights of import, aggregate, train, flag, decide, publish and export.
One is left in peace. For the other, each action runs in a forked process that is killed or starved.
After each fault its published copy must open and show a state that the peaceful store has been in,
and the store and its export must be as that store was just before the action or just after it:
after it, if the action was acknowledged. Done again, the action must give the peaceful result.
"""

import argparse
import hashlib
import json
import logging
import os
import random
import resource
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import torch

import labelstore

ITEMS, CLASSES, FAULTS_PER_ACTION = 300, 3, 8
VIEWS = {
    "annotations": "item, annotator, label, counted",
    "batches": "batch, n_added",
    "decisions": "item, action, label",
    "item_quality": "*",
    "nda": "*",
    "annotator_quality": "*",
    "label_changes": "item, old_label, new_label, cause",
    "predictions": "item, model, label, confidence",
    "prediction_probabilities": "*",
    "model_metrics": "model, split, class, metric, value",
    "flags": "item, reason, score, state",
    "flag_history": "item, event",
}
DIGESTS = " UNION ALL ".join(
    f"SELECT '{view}', CAST(sum(hash(r)) AS varchar) FROM (SELECT {columns} FROM {view}) AS r"
    for view, columns in VIEWS.items()
)
ACKNOWLEDGED, REFUSED = b"done", b"refused"


class Site:
    """A store and its export."""

    def __init__(self, folder):
        self.store, self.out = labelstore.open(folder / "labels"), folder / "out"

    def state(self):
        if (self.store.folder / ".labelstore" / "live.duckdb").exists():
            self.store.arrow("SELECT 1")  # publishes what was committed
        return self.published_state(), self._exported()

    def published_state(self):
        """What another program sees."""
        published = self.store.folder / "labels.duckdb"
        return _digests(published, published.stat().st_mtime_ns) if published.exists() else {}

    def _exported(self):
        if not self.out.exists():
            return None
        manifest = (self.out / "manifest.json").read_text()
        splits = json.loads(manifest)["splits"]
        files = [self.out / f"{split}.parquet" for split in splits]
        for file in files:
            assert hashlib.sha256(file.read_bytes()).hexdigest() in manifest, f"{file} is a stray"
        return [pq.read_table(file, columns=["item", "label"]).to_pydict() for file in files]


@cache
def _digests(database, modified):
    with duckdb.connect(database, read_only=True, config={"threads": 1}) as client:
        return {view: digest for view, digest in client.sql(DIGESTS).fetchall() if digest}


def days(folder, seed):
    """(name, action on a site) for ever. Each night has four more annotators' votes."""
    draw = np.random.default_rng(seed)
    truth, items = (
        draw.integers(CLASSES, size=ITEMS),
        np.char.add("i", np.arange(ITEMS).astype(str)),
    )
    features = pd.DataFrame(np.eye(CLASSES)[truth] + draw.normal(0, 0.5, (ITEMS, CLASSES)))
    features.add_prefix("f").assign(item=items).to_parquet(folder / "features.parquet")
    for night in range(10**6):
        item = draw.integers(ITEMS, size=400)
        label = np.where(draw.random(400) < 0.6, truth[item], draw.integers(CLASSES, size=400))
        votes = {"item": items[item], "annotator": 4 * night + np.arange(400) % 4, "label": label}
        file = folder / f"night{night}.csv"
        pd.DataFrame(votes).drop_duplicates(["item", "annotator"]).to_csv(file, index=False)
        yield "import", lambda site, file=file: site.store.import_(file)
        if not night:
            yield "attach", lambda site: _attach(site.store, folder / "features.parquet")
        yield "decide", lambda site, item=items[item[0]]: site.store.decide(item, label="0")
        yield "publish", _publish
        # Before the export, which would else aggregate first: two commits, with a state between.
        for step in ("aggregate", "train", "flag"):
            yield step, lambda site, step=step: site.store.run(step)
        yield "export", lambda site: site.store.export(site.out)


def _attach(store, features):
    store.attach(features)
    store.configure(folds=2, ensemble="mean")


def _publish(site):
    """A query publishes when the copy is behind, as it is after any decision."""
    (site.store.folder / ".labelstore" / "published").unlink(missing_ok=True)
    site.store.arrow("SELECT 1")


def disturbed(action, site, kill_after=None, size_limit=None):
    """Run the action in a forked process, which ends by SIGKILL. Returns what it had said."""
    hear, say = os.pipe()
    if not (child := os.fork()):
        try:
            if size_limit is not None:
                resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
            action(site)
            os.write(say, ACKNOWLEDGED)
        except (labelstore.UnavailableError, OSError):  # the command tells of both, and exits 75
            os.write(say, REFUSED)
        except BaseException as error:
            os.write(say, repr(error).encode()[:2000])
        finally:
            os.kill(os.getpid(), signal.SIGKILL)
    os.close(say)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    with os.fdopen(hear, "rb") as pipe:
        return pipe.read()


@contextmanager
def filled(disk, room):
    """Leave only this many bytes free."""
    ballast = disk / "ballast"
    ballast.write_bytes(bytes(max(shutil.disk_usage(disk).free - room, 0)))
    try:
        yield
    finally:
        ballast.unlink()


class Trial:
    def __init__(self, peaceful, troubled, disk, seed):
        self.peaceful, self.troubled, self.disk = Site(peaceful), Site(troubled), disk
        self.draw = random.Random(seed)
        self.past = [self.peaceful.state()]
        self.tally = Counter()

    def count(self, fault):
        return sum(n for (_, kind), n in self.tally.items() if kind == fault)

    def act(self, name, action, faults):
        started = time.perf_counter()
        action(self.peaceful)
        seconds = time.perf_counter() - started
        before, after = self.past[-1], self.peaceful.state()
        self.past.append(after)
        state = before
        for fault in faults:
            said = self.kill(action, seconds) if fault == "kill" else self.starve(action)
            seconds *= 1.25  # a forked process is slower, and kills must reach its commit
            where = f"{name}, after {fault} {self.count(fault) + 1}"
            assert said in (ACKNOWLEDGED, b"" if fault == "kill" else REFUSED), f"{where}: {said}"
            published = self.troubled.published_state()
            assert published in [views for views, _ in self.past], f"{where}: a half-made copy"
            state = self.troubled.state()
            assert state in (before, after), f"{where}: half done: {before[0], state[0], after[0]}"
            assert state == after or said != ACKNOWLEDGED, f"{where}: acknowledged, and lost"
            if state[0]:
                assert "running" not in [run["outcome"] for run in self.troubled.store.runs()]
            if said != ACKNOWLEDGED:
                self.tally[name, fault] += 1
                self.tally[name, "had committed"] += state != before
            if said == ACKNOWLEDGED or state != before:
                break
        if name != "decide" or state == before:  # deciding again would be another decision
            action(self.troubled)
        assert self.troubled.state() == after, f"{name}: the next run differs from the peaceful one"

    def kill(self, action, seconds):
        """Half of the kills come late, where the commit and the publication are."""
        earliest = self.draw.choice([0, max(0, seconds - 0.3)])
        return disturbed(action, self.troubled, kill_after=self.draw.uniform(earliest, seconds))

    def starve(self, action):
        """From no room at all to about what the action needs, with small amounts as likely."""
        room = int(2 ** self.draw.uniform(9, 23.5))
        with filled(self.disk, room) if self.disk else nullcontext():
            return disturbed(action, self.troubled, size_limit=None if self.disk else room)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--full-disks", type=int, default=60)
    parser.add_argument("--disk", type=Path, help="a file system of 64 MB or so, to fill")
    parser.add_argument("--per-action", type=int, default=FAULTS_PER_ACTION)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.disk and shutil.disk_usage(options.disk).total > 2**30:
        parser.error("--disk gets filled to the last byte, so it must be 1 GB at most")
    logging.disable()  # of the notes that a publication found no room
    torch.set_num_threads(1)  # threads do not survive a fork
    wanted = {"kill": options.kills, "full disk": options.full_disks}

    with (
        tempfile.TemporaryDirectory() as scratch,
        tempfile.TemporaryDirectory(dir=options.disk) as troubled,
    ):
        trial = Trial(Path(scratch), Path(troubled), options.disk, options.seed)
        for name, action in days(Path(scratch), options.seed):
            left = [kind for kind, n in wanted.items() for _ in range(n - trial.count(kind))]
            if not left:
                break
            trial.act(name, action, trial.draw.sample(left, min(options.per_action, len(left))))

    columns = [*wanted, "had committed"]
    names = dict.fromkeys(name for name, _ in trial.tally)
    rows = [[name, *(trial.tally[name, column] for column in columns)] for name in names]
    for row in [["action", *columns], *rows, ["all", *map(trial.count, columns)]]:
        print("| " + " | ".join(map(str, row)) + " |")
    how = f"filling {options.disk}" if options.disk else "a limit on the size of files"
    print(f"\nEvery check held. Disks were made full by {how}.")


if __name__ == "__main__":
    main()
