"""One recogniser, trained from scratch with the CPU preset, on the Peraire lines' official split.

Every 17th training page is held out to choose the epoch. The test pages are only read.
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from harness import data, print_table
from rapidfuzz.distance import Levenshtein

from labelstore.models.base import Examples, FitSpec, Setup
from labelstore.models.recogniser import LineInputs, Recogniser
from labelstore.progress import log


def error_rate(readings, truths, tokens):
    pairs = [(tokens(a), tokens(b)) for a, b in zip(readings, truths, strict=True)]
    return sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(b) for _, b in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="auto", help="tiny takes about two minutes")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--checkpoints", type=Path, help="a folder, to resume an interrupted run")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.DEBUG)

    lines = pq.read_table(data("lines", "peraire", "lines.parquet")).combine_chunks()
    page, text = np.array(lines["page"].to_pylist()), lines["text"].chunk(0)
    is_test = np.char.startswith(page, "test/")
    is_val = np.isin(page, np.unique(page[~is_test])[8::17])
    train, val, test = map(np.flatnonzero, (~is_test & ~is_val, is_val, is_test))

    def examples(rows):
        return Examples(rows, text.take(pa.array(rows)), np.ones(len(rows)))

    start = time.perf_counter()
    [fitted] = Recogniser(options.size, options.epochs).fit(
        LineInputs(lines["image"].chunk(0)),
        [FitSpec("peraire", examples(train), examples(val), np.concatenate([val, test]))],
        Setup(options.device, checkpoints=options.checkpoints),
    )
    print(
        f"{len(train):,} training lines ({len(fitted.details['skipped'])} skipped), "
        f"{torch.get_num_threads()} threads: {time.process_time():,.0f} CPU seconds, "
        f"{time.perf_counter() - start:,.0f} s on the clock\n"
    )
    readings = fitted.predicted.to_pylist()
    rows = []
    for name, split, read in (
        ("held-out training pages", val, readings[: len(val)]),
        ("official test pages", test, readings[len(val) :]),
    ):
        truths = examples(split).targets.to_pylist()
        rates = [f"{error_rate(read, truths, tokens):.2%}" for tokens in (str, str.split)]
        rows.append([name, len(split), *rates])
    print_table(["Pages", "Lines", "CER", "WER"], rows)


if __name__ == "__main__":
    main()
