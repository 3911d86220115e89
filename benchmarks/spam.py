"""How well `spam_score` tracks the truth on the public sets: python benchmarks/spam.py

An annotator's true score is 1 minus their agreement with the truth above chance, as a share of
the truth's own. It needs the worth of 20 average items with a truth. An accusation is a score
above 0.6 for a true one below 0.35.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data, print_table
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from labelstore.kinds.classes import measures as classes
from labelstore.kinds.texts import measures as texts
from labelstore.records import NONE, MethodOptions

sys.path.append(str(Path(__file__).parents[1]))
from tests.support import crowds, transcriptions

CLASSES = (
    "adult bird cf dog labelme leaves music product rte sp trec tweets weather web zc_all zc_us"
)
TEXTS = "crowdspeech-dev-clean crowdspeech-dev-other crowdwsa-t1 humain-ocr humain-zooniverse"


def true_class_scores(name):
    votes, truth = crowds.read_crowd(data("classes", name))
    known = votes.select((truth != NONE)[votes.item])
    right = truth[known.item]
    share = np.bincount(right, minlength=votes.n_classes) / len(right)
    # Chance follows both the classes that they gave and the classes that they were dealt.
    chance = share[known.label] + share[right] - share @ share
    reached, possible = (known.label == right) - chance, 1 - 2 * share[right] + share @ share
    worth = pd.DataFrame({"reached": reached, "possible": possible}) / (1 - share @ share)
    return classes, votes, worth.groupby(known.annotator).sum()


def true_text_scores(name):
    frame, truth = transcriptions.read_transcriptions(data("text", name), transcriptions.plain)
    votes = transcriptions.text_votes(frame)
    given = votes.labels.texts.take(votes.label).to_pylist()
    right = np.array([transcriptions.plain(text) for text in truth], object)[votes.item]
    unrelated = np.random.default_rng(0).permutation(right)
    distance, chance = (
        cpdist(given, list(to), scorer=Levenshtein.normalized_distance) for to in (right, unrelated)
    )
    worth = pd.DataFrame({"reached": 1 - distance / chance.mean(), "possible": 1})
    return texts, votes, worth.groupby(votes.annotator).sum()


def figures(measures, votes, worth):
    found = measures.measure(votes, votes, crowds.nothing_known(votes), MethodOptions())
    true = (1 - worth.reached / worth.possible).clip(0, 1)[worth.possible >= 20]
    score = found.tables["annotator_stats"].to_pandas().spam_score[true.index]
    excess = score - true
    accused = ((score > 0.6) & (true < 0.35)).sum()
    return len(true), score.corr(true), excess.abs().mean(), excess.max(), accused


def main():
    header = ["Annotators", "Correlation", "Mean error", "Worst excess", "Accused"]
    for title, names, read in (
        ("Classes", CLASSES, true_class_scores),
        ("Texts", TEXTS, true_text_scores),
    ):
        rows = {name: figures(*read(name)) for name in names.split()}
        rows["mean"] = np.mean(list(rows.values()), axis=0)
        print_table(
            [title, *header], [[n, *(f"{round(x, 2):g}" for x in r)] for n, r in rows.items()]
        )


if __name__ == "__main__":
    main()
