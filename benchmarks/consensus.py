"""Consensus on class labels: accuracy, calibration and speed, beside crowd-kit.

    python benchmarks/consensus.py              # the 16 public sets
    python benchmarks/consensus.py --leave-out  # auto's constants, chosen without the set scored
    python benchmarks/consensus.py --further    # other sets, and simulated crowds of many shapes
    python benchmarks/consensus.py --speed      # one Dawid-Skene iteration on 2M votes

No method sees the truth. Every set is taken as plain classes unless a table says otherwise.
"""

import argparse
import itertools
import json
import sys
import tracemalloc
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene
from harness import data, print_table, timed

from labelstore.aggregators import copies
from labelstore.kernels.grouping import totals
from labelstore.kinds.classes import consensus as classes
from labelstore.kinds.classes.consensus import confusions
from labelstore.kinds.classes.consensus.class_votes import ClassVotes
from labelstore.kinds.classes.consensus.methods import auto
from labelstore.kinds.classes.measures import measure
from labelstore.records import NONE, MethodOptions

sys.path.append(str(Path(__file__).parents[1]))
from tests.support import crowds

SETS = "adult bird cf dog labelme music product rte sp trec weather web zc_us"
HARD_SETS = "zc_all leaves tweets"
SIMULATED = {
    "2 classes, one 16 times as common": {"classes": 2, "per_item": 3, "skew": 4},
    "3 in 4 annotators guess": {"annotators": 40, "skill": np.tile([0.9, 0, 0, 0], 10)},
    "each annotator votes about twice": {"annotators": 12_500},
    "2 votes an item": {"per_item": 2},
    "1,000 poor votes an item": {
        "items": 300,
        "annotators": 2000,
        "per_item": 1000,
        "skill": (0, 0.1),
    },
    "24 classes": {"classes": 24, "annotators": 200},
    "5,000 classes": {"items": 50_000, "classes": 5000, "annotators": 500, "per_item": 3},
}


def score(item, label, probability, truth):
    """Accuracy, with ties sharing the credit, and calibration error over 10 bins of equal width."""
    top = np.zeros(len(truth))
    np.maximum.at(top, item, probability.astype(float))
    leads = probability >= top[item] - 1e-6
    scored = (truth != NONE) & (top > 0)
    credit = totals(item, len(truth), leads & (label == truth[item]))[scored]
    credit, top = credit / totals(item, len(truth), leads)[scored], top[scored]
    gaps = np.bincount(np.minimum(top * 10, 9).astype(int), credit - top)
    return np.array([credit.mean(), np.abs(gaps).sum() / len(top)])


def scored(beliefs, truth):
    return score(beliefs.item, beliefs.label, beliefs.probability, truth)


def ours(method, votes, truth):
    known = crowds.nothing_known(votes)
    votes = copies.find(votes, known).counted_once(votes) if method == "auto" else votes
    return scored(classes.beliefs(method, votes, known), truth)


def peer_frame(votes):
    return pd.DataFrame({"task": votes.item, "worker": votes.annotator, "label": votes.label})


def peer(votes, truth):
    cells = DawidSkene().fit_predict_proba(peer_frame(votes)).stack()
    item, label = (cells.index.get_level_values(level).to_numpy() for level in (0, 1))
    return score(item, label, cells.to_numpy(), truth)


def print_scores(title, columns, scores, mean=True):
    """A cell is the accuracy, then the calibration error in brackets."""
    if mean:
        scores = scores | {"**Mean**": np.mean(list(scores.values()), axis=0)}
    rows = [[name, *(f"{a:.4f} ({e:.3f})" for a, e in row)] for name, row in scores.items()]
    print_table([title, *columns], rows)
    print()


def public(names=SETS, ordered=False):
    return {name: crowds.read_crowd(data("classes", name), ordered) for name in names.split()}


def accuracy():
    methods = ["majority", "bwa", "ebcc", "dawid-skene", "auto"]
    every = {}
    for title, names in (("Set", SETS), ("Crowds that err together", HARD_SETS)):
        scores = {
            name: [peer(*crowd), *(ours(method, *crowd) for method in methods)]
            for name, crowd in public(names).items()
        }
        print_scores(title, ["crowd-kit Dawid-Skene", *methods], scores)
        every |= scores
    lead = {name: row[-1][0] - row[1][0] for name, row in every.items()}
    print(
        f"auto's least lead over majority: {min(lead.values()):+.4f} ({min(lead, key=lead.get)})\n"
    )
    ordinal = {name: [ours("auto", *crowd)] for name, crowd in public("adult web", True).items()}
    print_scores("Declared ordinal", ["auto"], ordinal, mean=False)


def leave_one_out():
    """Each set is scored with the constants that do best, accuracy less error, on the other 15."""
    grid = list(itertools.product((1, 2, 4), (0.5, 0.7, 0.9), (0.45, 0.55, 0.7), (2, 4, 8)))
    real, scores = public(f"{SETS} {HARD_SETS}"), []
    for votes, truth in real.values():
        compact = ClassVotes.of(votes, crowds.nothing_known(votes))
        scores += [scored(auto.infer(compact, auto.Constants(*each)), truth) for each in grid]
    scores = np.reshape(scores, (len(real), len(grid), 2))
    merit = scores[..., 0] - scores[..., 1]
    chosen = (merit.sum(axis=0) - merit).argmax(axis=1)
    rows = {f"{name} {grid[chosen[i]]}": [scores[i, chosen[i]]] for i, name in enumerate(real)}
    named, n_usual = list(rows.items()), len(SETS.split())
    for part in (named[:n_usual], named[n_usual:]):
        print_scores("Left out (constants chosen)", ["auto"], dict(part))
    means = scores[:n_usual, :, 0].mean(axis=0)
    print(f"Mean accuracy over all {len(grid)} choices: {means.min():.4f} to {means.max():.4f}\n")


def further():
    methods = ["majority", "dawid-skene", "auto"]
    others = public("cifar10n cifar10h")
    for name, shape in SIMULATED.items():
        others[f"Simulated: {name}"] = crowds.simulate(**{"items": 5000} | shape)
    scores = {name: [ours(method, *crowd) for method in methods] for name, crowd in others.items()}
    print_scores("Set", methods, scores, mean=False)

    folder = data("classes", "medical_relations")
    ticks = pd.read_parquet(folder / "annotations.parquet")
    frame = ticks.groupby(["item", "annotator"]).label.agg(set).reset_index()
    votes, items = crowds.set_votes_from(frame), sorted(frame["item"].unique())
    present, absent = (pd.read_parquet(folder / f"{n}.parquet") for n in ("truth", "truth_absent"))
    rows = []
    for method in methods:
        found = crowds.outcome(votes, method=method, kind="multilabel").consensus
        texts = np.array(votes.labels.texts.to_pylist() + found.new_texts.to_pylist())
        held = dict(zip(items, map(json.loads, texts[found.label]), strict=True))
        hit, false = (
            sum(label in held[item] for item, label in part[["item", "label"]].to_numpy())
            for part in (present, absent)
        )
        right = (hit + len(absent) - false) / (len(present) + len(absent))
        rows.append([method, f"{right:.4f}", f"{2 * hit / (hit + false + len(present)):.4f}"])
    print_table(["medical_relations, multi-label", "Accuracy", "F1"], rows)


def misled(votes):
    """Each item draws a share of its votes, a seventh on average, to one class."""
    random = np.random.default_rng(0)
    lure = random.integers(votes.n_classes, size=votes.n_items, dtype=np.int32)
    is_misled = random.random(len(votes)) < random.beta(0.5, 3, votes.n_items)[votes.item]
    return replace(votes, label=np.where(is_misled, lure[votes.item], votes.label))


def speed(n_votes, with_peer):
    def run(method, votes):
        votes, known = replace(votes), crowds.nothing_known(votes)  # with nothing cached
        if method == "measure":
            return measure(votes, votes, known, MethodOptions())
        return crowds.outcome(votes, method=method)

    votes, _ = crowds.simulate(items=n_votes // 5, annotators=4000, classes=24)
    rows, methods = [], ("measure", "majority", "dawid-skene", "auto")
    for name, method, crowd in [
        *((m, m, votes) for m in methods),
        ("auto, with hard items", "auto", misled(votes)),
    ]:
        run(method, misled(crowds.simulate()[0]))  # loads the kernels
        tracemalloc.start()
        seconds = timed(run, method, crowd)[1]
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        rows.append([name, f"{min(seconds, timed(run, method, crowd)[1]):.2f}", f"{peak:,.0f}"])
    print_table([f"{n_votes:,} votes, in process", "Seconds", "Peak MB beyond the votes"], rows)
    if not with_peer:
        return

    # An iteration is the difference between a longer and a shorter fit, neither yet converged.
    compact, frame = ClassVotes.of(votes, crowds.nothing_known(votes)), peer_frame(votes)
    short, long = (
        min(timed(confusions.plain, compact, rounds=rounds)[1] for _ in range(3))
        for rounds in (1, 6)
    )
    peer_short, peer_long = (timed(DawidSkene(n, -np.inf).fit, frame)[1] for n in (1, 3))
    own, theirs = (long - short) / 5, (peer_long - peer_short) / 2
    print(f"\nOne iteration: {own:.3f} s, against crowd-kit's {theirs:.1f} s ({theirs / own:.0f}x)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--leave-out", "--further", "--speed", "--no-peer"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--votes", type=int, default=2_000_000)
    given = parser.parse_args()
    warnings.filterwarnings("ignore", module="crowdkit")
    if given.leave_out:
        leave_one_out()
    elif given.further:
        further()
    elif given.speed:
        speed(given.votes, not given.no_peer)
    else:
        accuracy()
