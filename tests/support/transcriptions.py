"""Transcriptions as `Votes`: spelled out, simulated, or read from a public data set."""

import random
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd
import regex
from rapidfuzz.distance import Levenshtein

from labelstore.records import NONE
from tests.support.crowds import votes_from


def tidy(text):
    """As `import` stores a text."""
    lines = unicodedata.normalize("NFC", text).strip().splitlines()
    return "\n".join(" ".join(line.split()) for line in lines)


def plain(text):
    """Lower case, no punctuation but apostrophes, single spaces: how word error is scored."""
    return " ".join(regex.sub(r"[^\w\s']", "", text.lower().replace("’", "'")).split())


def text_votes(frame, answers=()):
    """The votes of a frame of item, annotator (optional) and text. `answers` get codes as well."""
    frame = frame[frame.text != ""].assign(label=frame.text)
    votes = votes_from(frame, sorted({*frame.label, *answers}))
    return replace(votes, labels=replace(votes.labels, n_classes=0))


def typed(*items, answers=(), named=True):
    """One list of texts for each item; the n-th text is annotator n's, and "" is no vote."""
    rows = [
        (f"i{item:06}", f"a{annotator:06}" if named else None, text)
        for item, texts in enumerate(items)
        for annotator, text in enumerate(texts)
    ]
    return text_votes(pd.DataFrame(rows, columns=["item", "annotator", "text"]), answers)


def codes_of(votes, answers):
    """Per item: its answer's code, or NONE for None."""
    return pd.Index(votes.labels.texts.to_pylist()).get_indexer(answers).astype(np.int32)


def texts_of(consensus, votes):
    texts = votes.labels.texts.to_pylist()
    texts += [] if consensus.new_texts is None else consensus.new_texts.to_pylist()
    return [None if code == NONE else texts[code] for code in consensus.label]


def read_transcriptions(folder, prepare=tidy):
    """A public set's frame without blanks and repeats, and the truth in the order of the items."""
    frame = pd.read_parquet(folder / "annotations.parquet")
    frame = frame.assign(text=frame.text.fillna("").map(prepare)).query("text != ''")
    frame = frame.drop_duplicates(["item", "annotator"], keep="last")
    truth = pd.read_parquet(folder / "truth.parquet").set_index("item").text
    return frame, list(truth.reindex(sorted(frame["item"].unique())))


def word_error(texts, truth):
    """The mean over items of the word error rate of `plain` texts, in percent."""
    pairs = [
        (plain(t).split(), plain(right).split()) for t, right in zip(texts, truth, strict=True)
    ]
    return 100 * np.mean(
        [Levenshtein.distance(t, right) / len(right) for t, right in pairs if right]
    )


def sentences(n, words=8, seed=0):
    """Made-up lines, with word frequencies that follow Zipf's law."""
    draw = random.Random(seed)
    vocabulary = [
        "".join(draw.choices("etaoinshrdlucmfwyp", k=draw.randint(2, 9))) for _ in range(20_000)
    ]
    weights = np.cumsum(1 / np.arange(1, len(vocabulary) + 1)).tolist()
    return [" ".join(draw.choices(vocabulary, cum_weights=weights, k=words)) for _ in range(n)]


def mistyped(text, rate, draw):
    """Each word, at this rate, gets one wrong, missing or extra letter, or is left out."""
    words = []
    for word in text.split():
        if draw.random() < rate:
            at, letter = draw.randrange(len(word)), draw.choice("etaoinshrdlucmfwyp")
            change = draw.choice([letter, letter, "", letter + word[at], None])
            word = "" if change is None else word[:at] + change + word[at + 1 :]
        words.append(word)
    return " ".join(filter(None, words)) or text


def simulate_typists(truth, rates, per_item, seed=0):
    """Simulated votes on items i000000 and on; annotator n has the word error rates[n]."""
    draw = random.Random(seed)
    rows = [
        (f"i{item:06}", f"a{annotator:06}", mistyped(text, rates[annotator], draw))
        for item, text in enumerate(truth)
        for annotator in draw.sample(range(len(rates)), per_item)
    ]
    return pd.DataFrame(rows, columns=["item", "annotator", "text"])
