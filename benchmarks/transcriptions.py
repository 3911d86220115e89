"""Consensus on transcriptions beside crowd-kit's ROVER: word error, speed and scale.

python benchmarks/transcriptions.py [accuracy] [speed] [scale]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import LABELSTORE, data, print_table, process_cost, timed

sys.path.insert(0, str(Path(__file__).parents[1]))

from labelstore.kinds.texts.consensus import aggregate
from labelstore.records import MethodOptions
from tests.support.crowds import nothing_known
from tests.support.transcriptions import (
    plain,
    read_transcriptions,
    sentences,
    simulate_typists,
    text_votes,
    texts_of,
    tidy,
    word_error,
)

SETS = (
    "crowdspeech-dev-clean",
    "crowdspeech-dev-other",
    "humain-zooniverse",
    "humain-ocr",
    "crowdwsa-t1",
)
FOLDED = MethodOptions(fold_case=True, fold_punctuation=True)


def ours(method, frame, options=None):
    votes = text_votes(frame)
    found = aggregate(method, votes, nothing_known(votes), options or MethodOptions())
    return texts_of(found, votes), found.confidence


def crowd_kit(frame, split=str.split, join=" ".join):
    from crowdkit.aggregation import ROVER

    return list(ROVER(split, join).fit_predict(frame.rename(columns={"item": "task"})))


def calibration_error(confidence, is_right):
    """The mean gap between confidence and accuracy, over ten bins."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - is_right)).sum() / len(bins)


def accuracy():
    """crowd-kit gets lower-case text without punctuation, on which it does best."""
    rows = []
    for name in SETS:
        normalised, truth = read_transcriptions(data("text", name), plain)
        as_typed, all_truth = read_transcriptions(data("text", name), tidy)
        outputs = [crowd_kit(normalised)]
        outputs += [ours(method, normalised)[0] for method in ("rover", "medoid", "auto")]
        errors = [word_error(texts, truth) for texts in outputs]
        errors.append(word_error(ours("auto", as_typed)[0], all_truth))
        texts, confidence = ours("auto", as_typed, FOLDED)
        is_right = np.equal([*map(plain, texts)], [*map(plain, all_truth)])
        calibration = calibration_error(confidence, is_right)
        rows.append([name, *(f"{error:.2f}" for error in errors), f"{calibration:.3f}"])
    methods = ["crowd-kit ROVER", "rover", "medoid", "auto", "auto, text as typed"]
    print_table(["Word error, %", *methods, "Calibration error"], rows)


def speed():
    """In one process, after a first call has loaded each side's code."""
    frame, _ = read_transcriptions(data("text", SETS[0]), plain)
    frame = frame[frame["item"].isin(frame["item"].unique()[:100])]
    votes = text_votes(frame)
    job = "rover-char", votes, nothing_known(votes), MethodOptions()
    crowd_kit(frame[:2], list, "".join), aggregate(*job)
    _, theirs = timed(crowd_kit, frame, list, "".join)
    seconds = np.median([timed(aggregate, *job)[1] for _ in range(9)])
    print_table(
        ["Character ROVER, 100 items of 7 votes", "Seconds", "Ratio"],
        [
            ["crowd-kit: texts", f"{theirs:.1f}", ""],
            ["rover-char: texts and confidences", f"{seconds:.3f}", f"{theirs / seconds:,.0f}x"],
        ],
    )


def scale():
    """Whole processes, after a small store has compiled the kernels."""
    with tempfile.TemporaryDirectory() as folder:
        for n_lines in (100, 100_000):
            file = Path(folder, f"{n_lines}.csv")
            rates = np.geomspace(0.02, 0.4, 1000)
            simulate_typists(sentences(n_lines, 10), rates, 5).to_csv(file, index=False)
            command = [*LABELSTORE, "--store", file.with_suffix("")]
            costs = {
                "import": process_cost(*command, "import", file),
                "run aggregate": process_cost(*command, "run", "aggregate"),
            }
    costs["both"] = costs["import"] + costs["run aggregate"]
    print_table(
        ["100,000 simulated lines of 10 words, 5 votes each", "Seconds", "Peak MB"],
        [[name, f"{cost.seconds:.1f}", f"{cost.peak_mb:,.0f}"] for name, cost in costs.items()],
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, speed, scale)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
