"""Stores with jobs, real schedulers, and a model that gets killed."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np

from tests.support.stores import votes

ROOT = Path(__file__).parents[2]


def add_settings(store, *, top="", bottom=""):
    path = store.folder / "labelstore.toml"
    store.folder.mkdir(exist_ok=True)
    text = f"{top}\n{path.read_text() if path.exists() else ''}\n{bottom}\n"
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


def drop(store, name, spelling, age=60):
    """Put votes into the store's inbox, as if they had come this many seconds ago."""
    file = store.folder / "inbox" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    votes(spelling).to_csv(file, index=False)
    os.utime(file, (time.time() - age,) * 2)
    return file


def learnable(store, task=None, n_items=60, **settings):
    """Items i0, i1... of the classes x and y in turn, with a feature that tells them apart."""
    spelling = " ".join(f"i{n}={'xy'[n % 2] * 2}" for n in range(n_items))
    store.import_(votes(spelling), task=task)
    items = votes(spelling)[["item"]].drop_duplicates()
    noise = np.random.default_rng(0).normal(0, 0.2, n_items)
    store.attach(items.assign(f=np.arange(n_items) % 2 + noise), task=task)
    store.configure(task, folds=2, ensemble="mean", **settings)


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.2)
    return found


@contextmanager
def process(*arguments, **options):
    """`python -m ...`, killed at the end if it is still there."""
    line = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(line, cwd=ROOT, text=True, **options) as started:
        try:
            yield started
        finally:
            started.kill()


def scheduler(store, *arguments):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return process("labelstore", "--store", store.folder, "schedule", *arguments, **output)


def stopped(started):
    """Its output, once SIGTERM has ended it cleanly."""
    started.terminate()
    output = started.communicate(timeout=60)[0]
    assert started.returncode == 0 and "Traceback" not in output, output
    return output


def doomed_network(n_classes):
    """As a model, it is killed in the middle of training if DIE_AT_BATCH is set."""
    from torch import nn

    network, batches = nn.Sequential(nn.Linear(1, 8), nn.ReLU(), nn.Linear(8, n_classes)), count(1)

    def before_batch(module, inputs):
        if os.environ.get("DIE_AT_BATCH") == str(next(batches)):
            os.kill(os.getpid(), signal.SIGKILL)

    network.register_forward_pre_hook(before_batch)
    return network
