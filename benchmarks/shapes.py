"""Seconds for every command, Python verb and page, on simulated tasks of every kind and shape.

    python benchmarks/shapes.py                             # everything
    python benchmarks/shapes.py small long-texts --through python --keep stores/

A command is a whole process. Verbs share one process, whose libraries are loaded beforehand.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from harness import LABELSTORE, print_table, timed

import labelstore

sys.path.append(str(Path(__file__).parents[1]))
from tests.support import crowds, transcriptions

TASK, ITEM, ANNOTATOR = "main", "i00000000", "a000001"
QUERY = f"SELECT item, label FROM item_quality WHERE task = '{TASK}' ORDER BY entropy DESC LIMIT 10"


def classes(items, annotators, per_item, n_classes=10):
    return crowds.frame_of(crowds.simulate(items, annotators, n_classes, per_item, (0.5, 0.95))[0])


def sets(items, annotators, per_item, n_classes=10):
    """Two ticks on each item, from two crowds that voted on the same pairs."""
    votes = classes(items, annotators, per_item, n_classes)
    other = crowds.simulate(items, annotators, n_classes, per_item, (0.5, 0.95), seed=1)[0]
    return votes.assign(label='["' + votes.label + '","' + crowds.frame_of(other).label + '"]')


def texts(items, annotators, per_item, words=8):
    rates = np.random.default_rng(0).uniform(0.02, 0.25, annotators)
    truth = transcriptions.sentences(items, words)
    votes = transcriptions.simulate_typists(truth, rates, per_item)
    return votes.assign(item="i00" + votes["item"].str[1:]).rename(columns={"text": "label"})


def anonymous(make):
    return lambda: make().drop(columns="annotator")


def crowded(make):
    """One item with 100,000 votes, among a thousand with five."""
    return lambda: pd.concat([make(1_000, 100, 5), make(1, 100_000, 100_000)])


@dataclass(frozen=True)
class Shape:
    kind: str
    votes: Callable[[], pd.DataFrame]
    features: int = 0
    """With features, the task also trains and compares."""
    other_tasks: int = 0


SHAPES = {
    "small": Shape("class", partial(classes, 200, 20, 5)),
    "small-ordinal": Shape("ordinal", partial(classes, 200, 20, 5)),
    "small-sets": Shape("multilabel", partial(sets, 200, 20, 5)),
    "small-texts": Shape("text", partial(texts, 200, 20, 5)),
    "large": Shape("class", partial(classes, 250_000, 3_000, 4)),
    "large-ordinal": Shape("ordinal", partial(classes, 250_000, 3_000, 4)),
    "large-sets": Shape("multilabel", partial(sets, 250_000, 3_000, 4)),
    "large-texts": Shape("text", partial(texts, 75_000, 1_000, 4)),
    "many-classes": Shape("class", partial(classes, 100_000, 1_000, 5, 1_000)),
    "many-class-sets": Shape("multilabel", partial(sets, 100_000, 1_000, 5, 1_000)),
    "many-people": Shape("class", partial(classes, 120_000, 200_000, 5)),
    "many-people-sets": Shape("multilabel", partial(sets, 120_000, 200_000, 5)),
    "many-people-texts": Shape("text", partial(texts, 120_000, 200_000, 5)),
    "crowded": Shape("class", crowded(classes)),
    "crowded-sets": Shape("multilabel", crowded(sets)),
    "crowded-texts": Shape("text", crowded(texts)),
    "anonymous": Shape("class", anonymous(partial(classes, 250_000, 3_000, 4))),
    "anonymous-sets": Shape("multilabel", anonymous(partial(sets, 250_000, 3_000, 4))),
    "anonymous-texts": Shape("text", anonymous(partial(texts, 75_000, 1_000, 4))),
    "many-tasks": Shape("class", partial(classes, 200, 20, 5), other_tasks=499),
    "long-texts": Shape("text", partial(texts, 1_000, 50, 5, 500)),
    "features": Shape("class", partial(classes, 20_000, 300, 3), features=128),
    "features-sets": Shape("multilabel", partial(sets, 20_000, 300, 3), features=128),
    "features-many-classes": Shape("class", partial(classes, 20_000, 300, 3, 1_000), features=128),
}


def write_inputs(shape, folder):
    votes = shape.votes()
    votes.to_csv(folder / "votes.csv", index=False)
    first = votes.drop_duplicates("item")
    first[["item", "label"]][1:101].to_csv(folder / "gold.csv", index=False)
    if shape.features:
        random = np.random.default_rng(0)
        label, labels = pd.factorize(first.label)
        centres = random.normal(size=(len(labels), shape.features)) / 3
        features = centres[label] + random.normal(size=(len(label), shape.features))
        table = pd.DataFrame(features.astype(np.float32), first["item"]).add_prefix("f")
        table.reset_index().to_parquet(folder / "features.parquet")
    return "annotator" in votes, sorted(votes.label.unique()) if shape.kind == "ordinal" else None


def jobs(shape, folder, store):
    """Each job as its name, its command, and the same in Python."""
    named, order = write_inputs(shape, folder)

    def job(words, verb, *given, task=TASK, flags=(), **options):
        command = [*words.split(), *given, *flags, *(["--task", task] if task else [])]
        options |= {"task": task} if task else {}
        return words, command, partial(verb, *given, **options)

    flags = ["--kind", shape.kind, *(["--classes", ",".join(order)] if order else [])]
    votes = folder / "votes.csv"
    yield job("import", store.import_, votes, flags=flags, kind=shape.kind, classes=order)
    for number in range(shape.other_tasks):
        store.import_(votes, task=f"other-{number}")
    yield job("gold", store.gold, folder / "gold.csv")
    if shape.features:
        yield job("attach", store.attach, folder / "features.parquet")
    yield job("run", store.run, task=None)
    yield "idle run", ["run"], store.run
    yield job("sql", store.sql, QUERY, task=None)
    yield job("explain", store.explain, ITEM)
    yield job("status", store.status, task=None)
    yield job("runs", store.runs, task=None)
    yield job("annotators", store.annotators)
    if shape.kind != "text":
        yield job("classes", store.classes)
    yield job("export", store.export, folder / "out")
    yield job("queue", store.queue, folder / "queue.xlsx")
    report = folder / "report.html"
    yield "report", ["report", "--output", report], partial(store.report, report)
    yield job("copy", store.copy, folder / "copy", task=None)
    yield job("decide", store.decide, ITEM, flags=["--accept"], accept=True)
    if named:
        yield job("annotators ban", store.ban, ANNOTATOR)
    if shape.features:
        yield job("compare", store.compare, flags=["--labels", "nda"], labels=["nda"])


def time_commands(shape, folder):
    def run(words):
        command = [*LABELSTORE, "--store", folder / "labels", *words]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)

    store = labelstore.open(folder / "labels")
    return {name: timed(run, words)[1] for name, words, _ in jobs(shape, folder, store)}


def time_verbs(shape, folder):
    store = labelstore.open(folder / "labels")
    return {name: timed(verb)[1] for name, _, verb in jobs(shape, folder, store)}


def time_pages(folder):
    """Each page's second load, from a `labelstore review` process."""
    store = labelstore.open(folder / "labels")
    store.run()
    pages = {"overview": {}, "item": {"name": ITEM}, "annotators": {}, "runs": {}}
    if len(store.annotators(TASK)):
        pages["annotator"] = {"name": ANNOTATOR}
    command = [*LABELSTORE, "--store", folder / "labels", "review", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            link = server.stdout.readline().decode().strip().rstrip("/")
            with httpx.Client(base_url=link, headers={"Origin": link}, timeout=600) as client:

                def load(page, **more):
                    client.get(f"/{page}", params={"task": TASK, **more}).raise_for_status()

                def queue():
                    load("")
                    wanted = {"task": TASK, "reviewer": "benchmark", "count": 10}
                    client.post("/api/claim", json=wanted).raise_for_status()

                loads = {"queue": queue} | {p: partial(load, p, **pages[p]) for p in pages}
                return {page: [timed(each)[1] for _ in range(2)][1] for page, each in loads.items()}
        finally:
            server.terminate()


def main(root, options):
    def emptied(*parts):
        shutil.rmtree(root.joinpath(*parts), ignore_errors=True)
        root.joinpath(*parts).mkdir(parents=True)
        return root.joinpath(*parts)

    for kind in {SHAPES[name].kind for name in options.shapes}:  # compile, and load the libraries
        small = next(shape for shape in SHAPES.values() if shape.kind == kind)
        time_verbs(small, emptied("warm-up"))
    timers = {"command": time_commands, "python": time_verbs}
    tables = {way: {} for way in [*options.through, "page"]}
    for name in options.shapes:
        for way in options.through:
            tables[way][name] = timers[way](SHAPES[name], emptied(name))
        tables["page"][name] = time_pages(root / name)
        for way, table in tables.items():
            times = ", ".join(f"{job} {seconds:.2f}" for job, seconds in table[name].items())
            print(f"{name}, {way}: {times}", file=sys.stderr)
    for way, table in tables.items():
        frame = pd.DataFrame(table).T.map("{:.2f}".format, na_action="ignore").fillna("")
        print_table([way, *frame.columns], frame.itertuples())
        print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    ways = ["command", "python"]
    parser.add_argument("--through", nargs="+", choices=ways, default=ways)
    parser.add_argument("--keep", type=Path, help="Leave each shape's files and store here.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(given.keep or Path(scratch), given)
