"""The experiments of Tarride et al. (2023) on the Peraire lines, with a simulated crowd.

python benchmarks/belfort.py [tables] [flags] [--handwritten] [--size small] [--epochs N]

Every vote and every corruption is simulated. The flags are found on the real images. The tables
take 15 trainings, so without --handwritten they use short printed pieces of the lines' texts.
"""

import argparse
import io
import random
import re
import sys
import tempfile
import textwrap
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data, print_table
from PIL import Image, ImageFilter
from rapidfuzz.distance import Levenshtein

sys.path.insert(0, str(Path(__file__).parents[1]))

import labelstore
from tests.support.pictures import file_of, printed
from tests.support.transcriptions import mistyped, tidy

STRATEGIES = ["random", "rasa", "rover", "votes", "all-votes", "everything"]
FAULTS = ["another line's text", "half the line", "a wrong word", "a wrong letter"]


def read_lines():
    lines = pd.read_parquet(data("lines", "peraire", "lines.parquet"))
    return lines.assign(text=lines.text.map(tidy))


def printed_pieces(lines, n=600):
    """Each line's first words, the more smudged the more difficult the line is.

    A third are long enough for two votes to differ by under 5%, as the validation split needs.
    """
    words = [" ".join(re.findall("[a-z]+", text)) for text in lines.text]
    shortened = partial(textwrap.shorten, placeholder="")
    lines = lines.assign(text=list(map(shortened, words, cycle([10, 10, 27]))))
    lines = lines[lines.text.str.len() > 3][:n]
    noise, images = np.random.default_rng(0), []
    for text, difficulty in zip(lines.text, lines.difficulty, strict=True):
        image = Image.open(io.BytesIO(printed(text))).filter(ImageFilter.GaussianBlur(difficulty))
        pixels = noise.normal(np.asarray(image), 20 * difficulty).clip(0, 255)
        images.append(file_of(Image.fromarray(pixels.astype(np.uint8))))
    return lines.assign(image=images)


def simulated_crowd(lines):
    """As in the paper: two people on 37% of the lines and one on the rest, and two machines.

    Lines differ in difficulty, which everybody's errors share.
    """
    draw, people, machines = random.Random(0), [], []
    for item, text, difficulty in lines[["item", "text", "difficulty"]].to_numpy():
        for _ in range(1 + (draw.random() < 0.37)):
            people.append((item, None, mistyped(text, 0.3 * difficulty, draw)))
        for name in ("first", "second"):
            machines.append((item, name, mistyped(text, 0.35 * difficulty, draw)))
    return (
        pd.DataFrame(rows, columns=["item", "annotator", "text"]) for rows in (people, machines)
    )


def show(title, found, splits):
    columns = [(split, metric) for split in splits for metric in ("cer", "wer")]
    rows = []
    for name, each in found.query("reference == 'consensus'").groupby("alternative", sort=False):
        value = each.set_index(["split", "metric"])["mean"]
        rows.append([name, each.n_train.iloc[0], *(f"{100 * value[c]:.1f}" for c in columns)])
    print_table([title, "Lines", *(f"{s} {metric.upper()}" for s, metric in columns)], rows)
    print()


def tables(store, options):
    lines = read_lines()
    lines["difficulty"] = np.random.default_rng(0).exponential(size=len(lines))
    if not options.handwritten:
        lines = printed_pieces(lines)
    epochs = options.epochs or (None if options.handwritten else 8)
    people, machines = simulated_crowd(lines)
    store.import_(people)
    store.import_(machines, source="machine")
    store.attach(lines[["item", "image"]])
    store.configure(model_size=options.size, epochs=epochs, split="agreement")
    show("Table 2: labels", store.compare(labels=STRATEGIES), ["val", "test"])
    store.configure(labels="rover", count_machine_votes=True)  # the paper's score has them all
    show("Table 3: filters", store.compare(min_agreement=[0.9, 0.97, 0.99]), ["val", "test"])
    store.configure(labels="votes", count_machine_votes=False)
    schemes = ["agreement", "agreement-control"]
    show("Table 4: splits", store.compare(splits=schemes), ["train", "val", "test"])


def corrupted(text, others, draw):
    fault, words = draw.choice(FAULTS), text.split()
    word, letter = draw.randrange(len(words)), draw.randrange(len(text))
    spoilt = [
        draw.choice(others),
        " ".join(words[: max(len(words) // 2, 1)]),
        " ".join([*words[:word], draw.choice(draw.choice(others).split()), *words[word + 1 :]]),
        text[:letter] + draw.choice("aeiounrst") + text[letter + 1 :],
    ]
    return tidy(spoilt[FAULTS.index(fault)]), fault


def flags(store, options):
    """One transcription a line, of which 5% are corrupted."""
    lines, draw = read_lines().set_index("item"), random.Random(0)
    lines["given"], lines["fault"] = lines.text, ""
    for item in draw.sample(list(lines.index), len(lines) // 20):
        while lines.given[item] == lines.text[item]:
            lines.loc[item, ["given", "fault"]] = corrupted(lines.text[item], [*lines.text], draw)
    store.import_(lines.given.rename("text").reset_index())
    store.attach(lines.image.reset_index())
    store.configure(model_size=options.size, epochs=options.epochs, folds=2)
    store.run()

    found = store.sql(
        "SELECT q.item, suspicion, assisted_label, reason FROM item_quality q "
        "LEFT JOIN flags f ON f.item = q.item AND f.state = 'open' ORDER BY suspicion DESC"
    ).join(lines, on="item")
    is_bad, is_flagged = found.fault != "", found.reason.notna()
    rows = [
        [f"Corrupted among the {n} most suspect", f"{is_bad[:n].mean():.0%}"]
        for n in (25, 50, is_bad.sum())
    ]
    rows.append(
        [f"Corrupted among all {is_flagged.sum()} flags", f"{is_bad[is_flagged].mean():.0%}"]
    )
    rows += [[f"Flagged: {f}", f"{is_flagged[found.fault == f].mean():.0%}"] for f in FAULTS]
    readings = store.sql("SELECT item, label FROM predictions WHERE model = 'ensemble'")
    found["reading"] = found["item"].map(readings.set_index("item").label).fillna("")
    for column in ("reading", "given", "assisted_label"):
        edits = sum(map(Levenshtein.distance, found[column], found.text))
        rows.append(
            [f"CER against the truth: {column}", f"{edits / found.text.str.len().sum():.2%}"]
        )
    print_table([f"{len(found):,} lines, {is_bad.sum()} corrupted", ""], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, flags)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help="tables, flags or both")
    parser.add_argument("--size", default="tiny")
    parser.add_argument(
        "--epochs", type=int, help="by default the size's own; 8 for printed pieces"
    )
    parser.add_argument("--handwritten", action="store_true", help="the tables on the real images")
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](labelstore.open(Path(folder, "labels")), options)
