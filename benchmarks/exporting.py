"""How long `labelstore export` takes on a simulated crowd, as a whole process.

The peer is the script that a user would write on the published copy: read the views with DuckDB,
gather each item's NDA with pandas, and write the three Parquet files.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
from harness import LABELSTORE, print_table, process_cost

VOTES = """
    COPY (
        SELECT 'item-' || i AS item, 'worker-' || (hash(i) + 7 * v) % 4000 AS annotator,
            'class-' || CASE WHEN hash(i, v) % 10 < 7 THEN i ELSE hash(v, i) END % 24 AS label
        FROM range({items}) AS items(i), range({per_item}) AS votes(v)
    ) TO '{path}'
"""
PEER = """
import sys, duckdb
store = duckdb.connect(sys.argv[1], read_only=True)
nda = store.sql("SELECT item, label, votes, share FROM nda").df()
nda["nda"] = nda[["label", "votes", "share"]].to_dict("records")
lists = nda.groupby("item")["nda"].agg(list)
for split in ("train", "val", "test"):
    store.table(split).df().join(lists, on="item").to_parquet(f"{sys.argv[2]}/{split}.parquet")
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=400_000)
    parser.add_argument("--votes-per-item", type=int, default=5)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        votes, store = folder / "votes.parquet", [*LABELSTORE, "--store", folder / "labels"]
        duckdb.sql(VOTES.format(items=options.items, per_item=options.votes_per_item, path=votes))
        for step in (["import", votes], ["run", "aggregate", "--method", "majority"]):
            subprocess.run([*store, *step], check=True, stdout=subprocess.DEVNULL)

        jobs = {
            f"`export --format {format}`": [*store, "export", folder / format, "--format", format]
            for format in ("parquet", "jsonl", "csv", "crowd-kit")
        }
        jobs["A small `sql`"] = [*store, "sql", "FROM task_quality", "--format", "json"]
        if not options.no_peer:
            published = folder / "labels" / "labels.duckdb"
            jobs["DuckDB and pandas, to Parquet"] = [sys.executable, "-c", PEER, published, folder]
        costs = {job: process_cost(*command) for job, command in jobs.items()}
    print_table(
        ["Job", "Seconds", "Peak MB"],
        [[job, f"{cost.seconds:.2f}", f"{cost.peak_mb:,.0f}"] for job, cost in costs.items()],
    )


if __name__ == "__main__":
    main()
