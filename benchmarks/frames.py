"""`labelstore.aggregate` beside crowd-kit's Dawid-Skene, on one frame in one process.

    python benchmarks/frames.py    # 2M simulated votes; the peer takes over a minute

Each side first aggregates a small frame, so that neither is timed while it loads or compiles.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
from aggregate import write_votes
from crowdkit.aggregation import DawidSkene
from harness import print_table, timed

import labelstore


def frame_of(n_votes, n_annotators):
    with tempfile.TemporaryDirectory() as folder:
        truth = write_votes(path := Path(folder, "votes.csv"), n_votes, n_annotators)
        votes = pd.read_csv(path).rename(columns={"item": "task", "annotator": "worker"})
    return votes, pd.Series([f"class_{label}" for label in truth]).rename("item_{}".format)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--votes", type=int, default=2_000_000)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    sides = {
        "crowd-kit, Dawid-Skene": lambda votes: DawidSkene().fit_predict(votes),
        "labelstore, auto": lambda votes: labelstore.aggregate(votes).items["label"],
        "labelstore, dawid-skene": lambda votes: labelstore.aggregate(
            votes, method="dawid-skene"
        ).items["label"],
    }
    (small, _), (votes, truth) = frame_of(5_000, 50), frame_of(options.votes, 4_000)
    rows, theirs = [], None
    for name, side in list(sides.items())[options.no_peer :]:
        side(small)
        is_peer = name.startswith("crowd-kit")
        trials = [timed(side, votes) for _ in range(1 if is_peer else 3)]
        seconds = median(seconds for _, seconds in trials)
        theirs = seconds if is_peer else theirs
        accuracy = (trials[0][0].reindex(truth.index) == truth).mean()
        ratio = f"{theirs / seconds:.1f}x" if theirs else ""
        small_seconds = f"{timed(side, small)[1]:.2f}"
        rows.append([name, f"{seconds:.1f}", f"{accuracy:.4f}", ratio, small_seconds])
    print_table(
        [f"{options.votes:,} votes", "Seconds", "Accuracy", "Speed", "5,000 votes, s"], rows
    )


if __name__ == "__main__":
    main()
