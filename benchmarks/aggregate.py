"""From a CSV of votes to consensus, NDA and entropy in a database, beside pandas + crowd-kit.

    python benchmarks/aggregate.py                       # 2M votes; the peer takes over a minute
    python benchmarks/aggregate.py --postgres            # also on a PostgreSQL server of its own
    python benchmarks/aggregate.py --votes 20_000_000 --no-peer --repeats 1 --export

Every figure is of whole processes. Kernels are compiled beforehand, as after any first run.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from harness import LABELSTORE, print_table, process_cost
from pyarrow import csv

CLASSES, VOTES_PER_ITEM = 24, 5


def write_votes(path, n_votes, n_annotators=4_000, seed=0):
    """A simulated crowd of unequal skill, with text ids, in shuffled rows. Returns the truth."""
    random = np.random.default_rng(seed)
    n_items = n_votes // VOTES_PER_ITEM
    truth = random.integers(CLASSES, size=n_items, dtype=np.int32)
    skill = random.beta(5, 2, n_annotators)
    first = random.integers(n_annotators, size=n_items, dtype=np.int32)
    stride = random.integers(1, n_annotators // VOTES_PER_ITEM, n_items, np.int32)
    order = random.permutation(n_items * VOTES_PER_ITEM)

    def named(prefix, numbers):
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "_")

    schema = pa.schema((name, pa.string()) for name in ("item", "annotator", "label"))
    options = csv.WriteOptions(quoting_style="none", quoting_header="none")
    with csv.CSVWriter(path, schema, write_options=options) as writer:
        for rows in np.array_split(order, len(order) // 1_000_000 + 1):
            item, turn = np.divmod(rows, VOTES_PER_ITEM)
            annotator = (first[item] + turn * stride[item]) % n_annotators
            guess = random.integers(CLASSES, size=len(rows))
            label = np.where(random.random(len(rows)) < skill[annotator], truth[item], guess)
            columns = [named("item", item), named("person", annotator), named("class", label)]
            writer.write(pa.table(columns, schema=schema))
    return truth


def peer(votes_path, database):
    """What a data lead writes today."""
    import pandas as pd
    from crowdkit.aggregation import DawidSkene

    votes = pd.read_csv(votes_path, dtype=str).drop_duplicates(["item", "annotator"], keep="last")
    nda = votes.groupby(["item", "label"]).size().rename("votes").reset_index()
    nda["share"] = nda["votes"] / nda.groupby("item")["votes"].transform("sum")
    entropy = (-nda["share"] * np.log(nda["share"])).groupby(nda["item"]).sum()
    label = DawidSkene().fit_predict(votes.rename(columns={"item": "task", "annotator": "worker"}))
    quality = pd.DataFrame({"label": label, "entropy": entropy}).rename_axis("item").reset_index()
    with duckdb.connect(database) as connection:
        for name, frame in (("votes", votes), ("nda", nda), ("item_quality", quality)):
            connection.from_df(frame).create(name)


def ours(votes_path, store, method, url=None):
    """The costs of `import` and of `run aggregate`, on a new store."""
    shutil.rmtree(store, ignore_errors=True)
    if url:
        store.mkdir()
        (store / "labelstore.toml").write_text(f'database = "{url}"\n')
    command = [*LABELSTORE, "--store", store]
    return (
        process_cost(*command, "import", votes_path),
        process_cost(*command, "run", "aggregate", "--method", method),
    )


def accuracy(database, truth):
    with duckdb.connect(database, read_only=True) as connection:
        item, label = (
            connection.sql("SELECT item[6:]::int AS i, label[7:]::int AS l FROM item_quality")
            .fetchnumpy()
            .values()
        )
    return f"{(truth[item] == label).mean():.4f}"


def main(folder, arguments):
    votes_path, store = folder / "votes.csv", folder / "labels"
    write_votes(votes_path, 5_000, 50)
    ours(votes_path, store, "auto"), ours(votes_path, store, "dawid-skene")
    truth = write_votes(votes_path, arguments.votes)

    rows, theirs = [], None
    if not arguments.no_peer:
        theirs = process_cost(sys.executable, __file__, "--as-peer", votes_path, folder / "peer.db")
        figures = f"{theirs.seconds:.1f}", "", f"{theirs.peak_mb:,.0f}"
        rows.append(["pandas + crowd-kit", *figures, accuracy(folder / "peer.db", truth), "1x"])

    def measure(name, method, new_url=lambda: None):
        trials = [ours(votes_path, store, method, new_url()) for _ in range(arguments.repeats)]
        parts = sorted(trials, key=lambda parts: sum(p.seconds for p in parts))[len(trials) // 2]
        total = parts[0] + parts[1]
        published = store / "labels.duckdb"
        rows.append(
            [
                name,
                f"{total.seconds:.1f}",
                " + ".join(f"{part.seconds:.1f}" for part in parts),
                f"{total.peak_mb:,.0f}",
                accuracy(published, truth) if published.exists() else "",
                f"{theirs.seconds / total.seconds:.1f}x" if theirs else "",
            ]
        )

    for method in arguments.methods:
        measure(f"labelstore, {method}", method)
    if arguments.export:
        cost = process_cost(*LABELSTORE, "--store", store, "export", folder / "out")
        rows.append(["then export", f"{cost.seconds:.1f}", "", f"{cost.peak_mb:,.0f}", "", ""])
    if arguments.postgres:
        sys.path.append(str(Path(__file__).parents[1]))
        from tests.support.postgres import Server

        server = Server(durable=True)
        try:
            measure("labelstore on PostgreSQL, dawid-skene", "dawid-skene", server.new_database)
        finally:
            server.close()
    header = [
        f"{arguments.votes:,} votes",
        "Seconds",
        "import + run",
        "Peak MB",
        "Accuracy",
        "Speed",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--votes", type=int, default=2_000_000)
    parser.add_argument("--methods", nargs="+", default=["dawid-skene", "auto"])
    parser.add_argument("--repeats", type=int, default=3, help="ours is the median of these")
    for flag in ("--no-peer", "--postgres", "--export"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--as-peer", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.as_peer:
        peer(*given.as_peer)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch), given)
