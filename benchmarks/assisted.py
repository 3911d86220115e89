"""Assisted labels and suspicion beside cleanlab, on the same features and splits.

python benchmarks/assisted.py [accuracy|speed] [--seeds N]
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from cleanlab.rank import get_label_quality_scores
from harness import data, print_table, timed
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.preprocessing import StandardScaler

import labelstore
from labelstore.engine.running import StepContext
from labelstore.engine.task_votes import TaskVotes
from labelstore.steps import flag
from labelstore.steps.train import predictions
from labelstore.steps.train.task_data import task_data

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.crowds import frame_of, simulate

SETS = ("music", "labelme", "cifar10n")
SMALL = 2000
"""A set with fewer items is run under several splits."""


def peer_probabilities(features, labels, split):
    """Logistic regression in five folds of train, with its penalty chosen on val."""
    train, val = np.flatnonzero(split == "train"), np.flatnonzero(split == "val")
    features = StandardScaler().fit(features[train]).transform(features)

    def fitted(rows, c):
        return LogisticRegression(C=c, max_iter=300).fit(features[rows], labels[rows])

    def val_loss(c):
        predicted = fitted(train, c).predict_proba(features[val])
        return log_loss(labels[val], predicted, labels=np.unique(labels))

    c = min([0.001, 0.003, 0.01, 0.03, 0.1, 0.3], key=val_loss)
    folds = np.array_split(np.random.default_rng(0).permutation(train), 5)
    outputs = [fitted(np.setdiff1d(train, fold), c).predict_proba(features) for fold in folds]
    probabilities = np.mean(outputs, axis=0)
    for fold, output in zip(folds, outputs, strict=True):
        probabilities[fold] = output[fold]
    return probabilities


def vote_matrix(store, classes):
    votes = store.sql("SELECT item, annotator, label FROM votes")
    votes["label"] = classes.get_indexer(votes.label)
    return votes.pivot(index="item", columns="annotator", values="label").astype(float)


def crowdlab(matrix, probabilities):
    """Without the tables per annotator, which only slow it down."""
    np.random.seed(0)
    return get_label_quality_multiannotator(
        matrix.to_numpy(),
        probabilities,
        return_detailed_quality=False,
        return_annotator_stats=False,
        verbose=False,
    )["label_quality"]


def calibration_error(probability, happened):
    gaps = pd.Series(probability - happened).groupby(np.minimum(probability * 10, 9).astype(int))
    return gaps.sum().abs().sum() / len(probability)


def scores(name, seed, folder):
    store = labelstore.open(folder)
    store.import_(data("classes", name, "annotations.parquet"))
    store.attach(data("classes", name, "features.parquet"))
    store.configure(split_seed=seed)
    store.run(method="majority")

    ours = store.sql("SELECT * FROM item_quality WHERE n_votes > 0").set_index("item")
    classes = pd.Index(sorted(ours.label.unique()))
    matrix = vote_matrix(store, classes)
    ours = ours.loc[matrix.index]
    truth, features = (
        pd.read_parquet(data("classes", name, file)).set_index("item").loc[matrix.index]
        for file in ("truth.parquet", "features.parquet")
    )
    labels, wrong = classes.get_indexer(ours.label), (ours.label != truth.label).to_numpy()
    probabilities = peer_probabilities(features.to_numpy(float), labels, ours.split.to_numpy())
    theirs = classes[crowdlab(matrix, probabilities).consensus_label]
    self_confidence = get_label_quality_scores(labels, probabilities)
    return {
        "Majority": 1 - wrong.mean(),
        "CROWDLAB": np.mean(theirs == truth.label),
        "`assisted_label`": np.mean(ours.assisted_label == truth.label),
        "AP: entropy": average_precision_score(wrong, ours.entropy),
        "AP: cleanlab": average_precision_score(wrong, -self_confidence),
        "AP: `suspicion`": average_precision_score(wrong, ours.suspicion),
        "Calibration error": calibration_error(ours.suspicion.to_numpy(), wrong),
    }


def accuracy(folder, seeds):
    found = {}
    for name in SETS:
        small = len(pd.read_parquet(data("classes", name, "truth.parquet"))) < SMALL
        runs = [scores(name, n, folder / f"{name}{n}") for n in range(seeds if small else 1)]
        found[name] = pd.DataFrame(runs).mean()
    table = pd.DataFrame(found).T
    table.loc["**Mean**"] = table.mean()
    print_table(["Set", *table.columns], table.map("{:.3f}".format).itertuples())


def speed(folder):
    """Both sides start from votes and probabilities in memory. Ours is the best of three."""
    votes, truth = simulate(items=10_000, annotators=2000, classes=10, per_item=5)
    classes = pd.Index(votes.labels.texts.to_pylist())
    noise = np.random.default_rng(0).standard_normal((len(truth), len(classes)))
    probabilities = softmax(2 * (2 * np.eye(len(classes))[truth] + noise), axis=1)
    store = labelstore.open(folder / "speed")
    store.import_(frame_of(votes))
    matrix = vote_matrix(store, classes)
    outside = pd.DataFrame(probabilities, columns=classes).assign(item=matrix.index)
    store.attach(outside, predictions="model", out_of_sample=True)
    store.run()

    workspace = store._workspace
    context = StepContext(workspace, workspace.task(), None, None)
    with workspace.db.rehearse() as session:
        stored, rows = flag.STEP.read(session, context)
    crowd = TaskVotes.of(context.task, stored.votes, stored.views.value_ids())
    models = {name: predictions.from_rows(crowd, stored.votes.values, rows[name]) for name in rows}
    arguments = task_data(context, crowd, stored), models, context.task.settings
    seconds = min(timed(context.task.kind.learner.assess, *arguments)[1] for _ in range(3))
    _, step_seconds = timed(store.run, "flag", force=True)
    theirs, peer_seconds = timed(crowdlab, matrix, probabilities)

    ours = store.sql("SELECT assisted_label FROM item_quality ORDER BY item").assisted_label
    right = np.mean(ours == classes[truth])
    print_table(
        ["50,000 simulated votes, 2,000 annotators", "Seconds", "Times as fast", "Accuracy"],
        [
            [name, f"{took:.2f}", f"{peer_seconds / took:.0f}", f"{share:.3f}"]
            for name, took, share in [
                ("cleanlab's CROWDLAB", peer_seconds, np.mean(theirs.consensus_label == truth)),
                ("Assisted consensus", seconds, right),
                ("The whole `flag` step, with reading and storing", step_seconds, right),
            ]
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["accuracy", "speed"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        if options.part != "speed":
            accuracy(Path(scratch), options.seeds)
            print()
        if options.part != "accuracy":
            speed(Path(scratch))
