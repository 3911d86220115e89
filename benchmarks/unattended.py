"""A store that is left to run: under contention, with nothing new, and after a month.

    python benchmarks/unattended.py contention [--postgres]   # one minute
    python benchmarks/unattended.py idle                      # 2M votes, then 500 small tasks
    python benchmarks/unattended.py month                     # 30 days on 2M votes; several minutes

Each part ends with an error if something was lost or differs. All votes are simulated.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from itertools import count, takewhile
from multiprocessing import get_context
from pathlib import Path

import duckdb
import pyarrow as pa
from aggregate import write_votes
from harness import LABELSTORE, print_table, process_cost, timed
from pyarrow import csv

import labelstore

ITEMS = 2_000
LABELS = "SELECT item, label FROM item_quality ORDER BY item"


def votes_of(annotator, items):
    labels = [f"c{(item + (random.random() < 0.3)) % 3}" for item in items]
    names = [f"i{item}" for item in items]
    return pa.table({"item": names, "annotator": [annotator] * len(items), "label": labels})


def importer(store, name, turn):
    store.import_(votes_of(f"{name}-{turn}", random.sample(range(ITEMS), 200)))


def decider(store, name, turn):
    store.decide(f"i{random.randrange(ITEMS)}", label="c0", note=f"{name}-{turn}")


def sql_reader(store, name, turn):
    counted = store.arrow("SELECT count(*) FROM votes")[0][0].as_py()
    assert counted % 200 == 0, "half an import is visible"


def status_reader(store, name, turn):
    assert not (problems := store.status()["problems"]), problems


def duckdb_client(store, name, turn):
    with duckdb.connect(store.folder / "labels.duckdb", read_only=True) as client:
        assert client.execute("SELECT count(*) FROM votes").fetchone()[0] % 200 == 0
        time.sleep(1)


def keep_busy(role, name, folder, seconds, start):
    """The seconds that each call took, by its name; and the errors."""
    store, done, errors = labelstore.open(folder), {}, []
    start.wait()
    end = time.monotonic() + seconds
    for turn in takewhile(lambda _: time.monotonic() < end, count()):
        try:
            done[f"{name}-{turn}"] = timed(role, store, name, turn)[1]
        except Exception as error:
            errors.append(repr(error))
        time.sleep(0.1)
    return done, errors


def contention(folder, arguments):
    roles = [importer] * 2 + [decider] * 4 + [sql_reader, status_reader]
    settings = '[jobs.busy]\ncron = "@every 2s"\nexports = [{ to = "../out" }]\nretries = 0\n'
    store, spawn = labelstore.open(folder / "labels"), get_context("spawn")
    with ExitStack() as running:
        if arguments.postgres:
            sys.path.append(str(Path(__file__).parents[1]))
            from tests.support.postgres import Server

            server = running.enter_context(closing(Server(durable=True)))
            settings = f'database = "{server.new_database()}"\n{settings}'
        else:
            roles.append(duckdb_client)
        store.folder.mkdir()
        (store.folder / "labelstore.toml").write_text(settings)
        store.import_(votes_of("first", range(ITEMS)))
        store.run()

        command = [*LABELSTORE, "--store", store.folder, "schedule"]
        scheduler = running.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        running.callback(scheduler.terminate)
        start = running.enter_context(spawn.Manager()).Barrier(len(roles))
        with ProcessPoolExecutor(len(roles), spawn) as pool:
            futures = [
                pool.submit(
                    keep_busy, role, f"{role.__name__}{n}", store.folder, arguments.seconds, start
                )
                for n, role in enumerate(roles)
            ]
        while all(run["outcome"] == "running" for run in store.job_runs(limit=2)):
            time.sleep(1)  # on a busy machine, the first run may outlast the minute
        scheduler.terminate()
        assert scheduler.wait() == 0
        results = {role: ({}, []) for role in roles}
        for role, future in zip(roles, futures, strict=True):
            results[role][0].update(future.result()[0])
            results[role][1].extend(future.result()[1])
        judge_contention(store, results)


def judge_contention(store, results):
    rows = [
        [
            role.__name__,
            len(done),
            len(errors),
            *(f"{f(done.values()):.2f}" for f in (statistics.median, max)),
        ]
        for role, (done, errors) in results.items()
    ]
    jobs = [run["outcome"] for run in store.job_runs(limit=10_000)]
    rows.append(["scheduled job", jobs.count("succeeded"), jobs.count("failed"), "", ""])
    print_table(["Role", "Calls", "Errors", "Median s", "Longest s"], rows)

    assert not (errors := [error for _, errors in results.values() for error in errors]), errors
    assert "succeeded" in jobs and "failed" not in jobs, store.status()["problems"]
    counts = store.sql("SELECT annotator, count(*) AS n FROM votes GROUP BY annotator")
    expected = dict.fromkeys(results[importer][0], 200) | {"first": ITEMS}
    assert dict(zip(counts.annotator, counts.n, strict=True)) == expected, "votes were lost"
    notes = sorted(store.sql("SELECT note FROM decisions").note)
    assert notes == sorted(results[decider][0]), "decisions were lost"
    print(f"\nAll {sum(expected.values()):,} votes and {len(notes):,} decisions are in the store.")


def idle(folder, arguments):
    large, many = labelstore.open(folder / "large"), labelstore.open(folder / "many")
    write_votes(folder / "votes.csv", arguments.votes)
    large.import_(folder / "votes.csv")
    for task in range(arguments.tasks):
        many.import_(votes_of("first", range(20)), task=f"task{task}")
    rows = []
    for name, store in ((f"{arguments.votes:,} votes", large), (f"{arguments.tasks} tasks", many)):
        store.run()
        rows.append([name])
        for command in (["run"], ["status"], ["schedule", "--once"]):
            costs = [process_cost(*LABELSTORE, "--store", store.folder, *command) for _ in range(5)]
            rows[-1].append(f"{statistics.median(cost.seconds for cost in costs):.2f}")
    print_table(["Seconds with nothing new", "run", "status", "schedule --once"], rows)


def month(folder, arguments):
    base, daily = arguments.votes, arguments.votes // 100
    write_votes(folder / "votes.csv", base + 30 * daily)
    votes = csv.read_csv(folder / "votes.csv")
    grown, whole = labelstore.open(folder / "grown"), labelstore.open(folder / "whole")
    for first, size in [(0, base), *((base + n * daily, daily) for n in range(30))]:
        grown.import_(votes.slice(first, size))
        grown.run()
    whole.import_(votes)
    whole.run()

    sizes = [sum(f.stat().st_size for f in s.folder.rglob("*")) / 2**20 for s in (grown, whole)]
    is_equal = grown.arrow(LABELS).equals(whole.arrow(LABELS))
    row = [f"{len(votes):,}", *(f"{size:.0f}" for size in sizes), f"{sizes[0] / sizes[1]:.2f}x"]
    header = ["Votes", "MB after 30 nights", "MB in one go", "Ratio", "Labels equal"]
    print_table(header, [[*row, "yes" if is_equal else "no"]])
    assert is_equal


if __name__ == "__main__":
    parts = {part.__name__: part for part in (contention, idle, month)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--votes", type=int, default=2_000_000)
    parser.add_argument("--tasks", type=int, default=500)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--postgres", action="store_true")
    parsed = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[parsed.part](Path(scratch), parsed)
