"""Buying half of a set's votes by `needs_votes`, beside buying evenly.

    python benchmarks/buying.py [SET ...] [--seeds N]

Each item's real votes are shuffled and one is imported. The rest of the budget goes in ten rounds,
each of which buys one more vote for the chosen items, imports those and runs the store.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data, print_table

import labelstore

SETS = "bird cf dog music rte sp weather web zc_us"
ROUNDS = 10


def accuracy(store, truth):
    label = store.sql("SELECT item, label FROM item_quality").set_index("item").label
    return (label.reindex(truth.index) == truth).mean()


def by_needs_votes(store, votes, budget):
    """If the view lists too few items, the rest of a round goes to those with fewest votes."""
    available = votes.groupby("item", sort=False).size()
    bought = pd.Series(1, available.index)
    store.import_(votes[votes.place == 0].drop(columns="place"), kind="class")
    per_round = min(-(-(budget - len(bought)) // ROUNDS), len(bought) // 2)
    while bought.sum() < budget:
        store.run()
        listed = pd.Index(store.sql("SELECT item FROM needs_votes")["item"])
        wanted = listed.append(bought.drop(listed).sort_values(kind="stable").index)
        wanted = wanted[(bought < available)[wanted]][: min(per_round, budget - bought.sum())]
        is_next = votes["item"].isin(wanted) & (votes.place == votes["item"].map(bought))
        store.import_(votes[is_next].drop(columns="place"))
        bought[wanted] += 1


def evenly(store, votes, budget):
    store.import_(
        votes.sort_values("place", kind="stable")[:budget].drop(columns="place"), kind="class"
    )


def replay(name, seed):
    votes = pd.read_parquet(data("classes", name, "annotations.parquet"))
    votes = votes.drop_duplicates(["item", "annotator"], keep="last")
    # Items are shuffled apart from votes, or those with many votes would come first.
    turn = votes["item"].drop_duplicates().sample(frac=1, random_state=seed)
    votes = turn.to_frame().merge(votes.sample(frac=1, random_state=seed))
    votes["place"] = votes.groupby("item").cumcount()
    truth = pd.read_parquet(data("classes", name, "truth.parquet")).set_index("item").label
    truth = truth[truth.index.isin(votes["item"])]
    plans = [
        (evenly, len(votes), "majority"),
        *((buy, len(votes) // 2, "auto") for buy in (evenly, by_needs_votes)),
    ]
    for buy, budget, method in plans:
        with tempfile.TemporaryDirectory() as folder:
            store = labelstore.open(Path(folder, "labels"))
            buy(store, votes, budget)
            store.run("aggregate", method=method)
            yield accuracy(store, truth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("sets", nargs="*", default=SETS.split())
    given = parser.parse_args()
    seeds = range(given.seeds)
    found = {n: np.mean([[*replay(n, seed)] for seed in seeds], axis=0) for n in given.sets}
    found["**Mean**"] = np.mean([*found.values()], axis=0)
    print_table(
        ["Set", "All votes, majority", "Half, evenly", "Half, by `needs_votes`"],
        [[name, *(f"{each:.4f}" for each in row)] for name, row in found.items()],
    )
