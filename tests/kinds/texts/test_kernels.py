import random

import numpy as np
import pandas as pd
import pytest
import regex
from rapidfuzz.distance import Levenshtein

from labelstore.arrays import to_strings
from labelstore.kinds.texts.alignment import align
from labelstore.kinds.texts.edits import edit_counts
from labelstore.kinds.texts.rover import majority
from labelstore.kinds.texts.tokens import Folding, tokenise
from tests.support.data import real_data
from tests.support.transcriptions import mistyped, plain, read_transcriptions, sentences


def cut(text, unit, folding=Folding()):  # noqa: B008
    tokens = tokenise(to_strings([text]), unit, folding)
    return tokens.strings(np.arange(len(tokens))).to_pylist()


def random_texts(n, alphabet, longest, seed):
    draw = random.Random(seed)
    texts = ("".join(draw.choices(alphabet, k=draw.randint(0, longest))) for _ in range(n))
    return [" ".join(text.split()) for text in texts]


def our_rover(items, unit):
    """With crowd-kit's order of votes, and its preference for long and late tokens in a tie."""
    tokens = tokenise(to_strings([text for texts in items for text in texts]), unit)
    size = np.array([len(texts) for texts in items])
    alignment = align(tokens.key, tokens.offsets, np.append(0, np.cumsum(size)))
    variants = [v.strip() or v for v in tokens.strings(alignment.example).to_pylist()]
    rank = {v: n for n, v in enumerate(sorted(set(variants), key=lambda v: (len(v), v)))}
    preference = np.array([rank[v] for v in variants], np.uint64)
    won = majority(alignment, np.ones(len(tokens), int), size, preference)
    return tokens.join(alignment.example[won.winners], won.offsets).to_pylist()


def crowd_kit_rover(items, unit):
    from crowdkit.aggregation import ROVER

    rows = [(n, text) for n, texts in enumerate(items) for text in texts]
    method = ROVER(str.split, " ".join) if unit == "word" else ROVER(list, "".join)
    return [
        text.strip() for text in method.fit_predict(pd.DataFrame(rows, columns=["task", "text"]))
    ]


@pytest.mark.parametrize("unit", ["word", "character"])
def test_given_crowd_kits_order_of_votes_the_kernel_returns_crowd_kits_text(unit):
    draw = random.Random(0)
    items = [
        [mistyped(line, draw.random(), draw) for _ in range(draw.randint(1, 7))]
        for line in sentences(60, words=4)
    ]
    unrelated = [text for text in random_texts(400, "ab c", 24, seed=1) if len(text) > 5]
    items += [unrelated[start : start + 4] for start in range(0, 240, 4)]
    assert our_rover(items, unit) == crowd_kit_rover(items, unit)


@pytest.mark.parametrize(("unit", "n_items"), [("word", 50), ("character", 1)])
def test_the_kernel_returns_crowd_kits_text_for_real_votes(unit, n_items):
    frame, _ = read_transcriptions(real_data("text", "crowdspeech-dev-other"), plain)
    items = list(frame.groupby("item").text.agg(list))[:n_items]
    assert our_rover(items, unit) == crowd_kit_rover(items, unit)


@pytest.mark.parametrize(("unit", "split"), [("character", list), ("word", str.split)])
def test_edit_counts_equal_rapidfuzzs(unit, split):
    texts, references = (random_texts(5000, "abé ", 30, seed) for seed in (0, 1))
    edits, lengths = edit_counts(to_strings(texts), to_strings(references), unit)
    pairs = zip(map(split, texts), map(split, references), strict=True)
    assert list(zip(edits, lengths, strict=True)) == [
        (Levenshtein.distance(text, reference), len(reference)) for text, reference in pairs
    ]


def test_edit_counts_take_empty_texts_and_no_texts():
    assert np.array_equal(edit_counts(to_strings([""]), to_strings([""]), "word"), [[0], [0]])
    assert np.shape(edit_counts(to_strings([]), to_strings([]), "word")) == (2, 0)


def test_edit_counts_tell_apart_more_words_than_there_are_plain_characters():
    texts = [" ".join(map(str, range(start, start + 1000))) for start in range(0, 70_000, 1000)]
    edits, _ = edit_counts(to_strings(texts[1:]), to_strings(texts[:-1]), "word")
    assert set(edits) == {1000}


@pytest.mark.parametrize(
    "text", ["q̣̇ ἀ̣ρχ̣ή", "हिन्दी क्षत्रिय", "น้ำที่นี่", "שָׁלוֹם", "a👩‍👩‍👧👍🏽🇫🇷🇩🇪b", "한글 가", "a\nb"]
)
def test_marks_stay_with_their_letters(text):
    assert cut(text, "character") == regex.findall(r"\X", text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Mt. Chubetsu,\n\n1750 m", ["Mt.", " Chubetsu,", "\n\n1750", " m"]),
        ("今日は、晴れ。", ["今", "日", "は、", "晴", "れ。"]),
        ("1980年8月 Tokyo都", ["1980", "年", "8", "月", " Tokyo", "都"]),
        ("น้ำที่", ["น้ำ", "ที่"]),
        ("한글 단어", ["한글", " 단어"]),
    ],
)
def test_words_end_at_spaces_or_where_the_script_has_none(text, words):
    assert cut(text, "word") == words


@pytest.mark.parametrize("unit", ["word", "character"])
@pytest.mark.parametrize(
    ("folding", "text", "same", "other"),
    [
        (Folding(case=True), "ΟΔΟΣ École Straße", "οδος école straße", "οδος école, straße"),
        (Folding(punctuation=True), "- « Oui », l’an - 9 !", "Oui l'an 9", "Oui lan 9"),
        (Folding(punctuation=True), "?", "...", "a"),
    ],
)
def test_a_folding_hides_its_differences_and_no_others(unit, folding, text, same, other):
    edits, _ = edit_counts(to_strings([text, text]), to_strings([same, other]), unit, folding)
    assert edits[0] == 0 < edits[1]
    assert "".join(cut(text, unit, folding)) == text
