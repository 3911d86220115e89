import random
from itertools import combinations, permutations

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from labelstore.kinds.texts.consensus import aggregate
from labelstore.kinds.texts.measures import agreement_split, measure
from labelstore.records import SPLITS, MethodOptions
from tests.support.crowds import nothing_known
from tests.support.transcriptions import (
    codes_of,
    mistyped,
    sentences,
    simulate_typists,
    text_votes,
    texts_of,
    typed,
)

distance = Levenshtein.normalized_distance


def measured(votes, gold=None, **options):
    gold = nothing_known(votes) if gold is None else gold
    return measure(votes, votes, gold, MethodOptions(**options))


def task(measures):
    return measures.tables["task_stats"].to_pylist()[0]


def annotators(measures):
    return measures.tables["annotator_stats"].to_pandas()


def noisy_items(n, seed=0):
    draw = random.Random(seed)
    return [
        [mistyped(line, 0.3, draw) for _ in range(draw.randint(2, 5))]
        for line in sentences(n, words=4)
    ]


def test_agreement_is_one_minus_the_mean_distance_to_the_character_rover_text():
    items = noisy_items(200)
    votes = typed(*items)
    rover = texts_of(aggregate("rover-char", votes, nothing_known(votes), MethodOptions()), votes)
    expected = [
        1 - np.mean([distance(text, centre) for text in texts])
        for texts, centre in zip(items, rover, strict=True)
    ]
    np.testing.assert_allclose(measured(votes).agreement, expected)


def test_agreement_needs_two_votes_and_agreement_all_adds_the_machines():
    everyone = typed(["abcd", "", "abcd", "abce"], ["ab", "ab", "ab", "xy"], ["", "", "a"])
    people = everyone.select(everyone.annotator < 2)
    found = measure(people, everyone, nothing_known(people), MethodOptions())
    np.testing.assert_allclose(found.agreement, [np.nan, 1, np.nan])
    np.testing.assert_allclose(found.agreement_all, [1 - 1 / 12, 0.75, np.nan])
    np.testing.assert_allclose(found.entropy, [0, 0, np.nan])


def test_entropy_is_the_mean_over_the_slots_with_a_gap_as_a_symbol():
    found = measured(typed(["abcd", "abxd"], ["abcd", "abc"], ["q̣̇a", "qa"]))
    np.testing.assert_allclose(found.entropy, np.log(2) / np.array([4, 4, 2]))


def test_a_folding_applies_to_the_statistics():
    votes = typed(["Old Mill.", "old mill"], ["a", "a"], answers=["OLD - MILL"])
    gold = codes_of(votes, ["OLD - MILL", None])
    strict, folded = (
        measured(votes, gold),
        measured(votes, gold, fold_case=True, fold_punctuation=True),
    )
    assert strict.agreement[0] < folded.agreement[0] == 1
    assert task(strict)["wer"] > task(folded)["wer"] == 0
    assert list(annotators(strict).gold_accuracy) == [0, 0]
    assert list(annotators(folded).gold_accuracy) == [1, 1]


@pytest.mark.parametrize(("n_items", "tolerance"), [(40, 1e-9), (300, 1e-3)])
def test_alpha_follows_its_definition_with_edit_distance(n_items, tolerance):
    items = noisy_items(n_items)
    pool = [text for texts in items for text in texts]
    within = [sum(distance(*pair) for pair in permutations(t, 2)) / (len(t) - 1) for t in items]
    expected = cdist(pool, pool, scorer=distance, dtype=float).sum() / len(pool) / (len(pool) - 1)
    found = task(measured(typed(*items, ["a lone vote"])))
    assert found["alpha"] == pytest.approx(1 - sum(within) / len(pool) / expected, abs=tolerance)
    assert found["alpha_low"] < found["alpha"] < found["alpha_high"]
    pairwise = [np.mean([1 - distance(*pair) for pair in combinations(t, 2)]) for t in items]
    assert found["raw_agreement"] == pytest.approx(np.mean(pairwise))


@pytest.mark.parametrize(
    ("items", "reason"),
    [([["a", "a"], ["a", "a"]], "only one value"), ([["a"], ["", "b"]], "no comparable pair")],
)
def test_an_undefined_alpha_has_a_reason(items, reason):
    found = task(measured(typed(*items)))
    assert np.isnan(found["alpha"]) and reason in found["undefined_reason"]


def test_a_task_without_votes_has_no_figures():
    votes = typed(["a"])
    found = measured(votes.select(votes.item < 0))
    assert np.isnan([*found.agreement, *found.entropy, task(found)["cer"]]).all()
    assert not len(found.tables["nda_counts"])


def test_an_annotator_is_scored_against_the_others_alone():
    found = annotators(measured(typed(["ab cd", "ab xd"], ["", "", "alone"])))
    np.testing.assert_allclose(found.cer, [0.2, 0.2, np.nan])
    np.testing.assert_allclose(found.wer, [0.5, 0.5, np.nan])
    np.testing.assert_allclose(found.agreement, [0.8, 0.8, np.nan])


def test_annotators_word_error_is_near_the_planted_rate():
    rates = np.linspace(0.02, 0.3, 10)
    votes = text_votes(simulate_typists(sentences(600), rates, per_item=7))
    np.testing.assert_allclose(annotators(measured(votes)).wer, rates, atol=0.04)


def test_the_nda_has_a_row_for_each_distinct_text():
    votes = typed(["b", "a", "b"], ["a"])
    rows = measured(votes).tables["nda_counts"].to_pylist()
    assert [tuple(row.values()) for row in rows] == [(0, 1, 2), (0, 0, 1), (1, 0, 1)]


def test_a_sample_stands_for_the_votes_of_a_crowded_item():
    draw, line = random.Random(0), sentences(1)[0]
    texts = [mistyped(line, 0.3, draw) for _ in range(3000)]
    found = measured(typed(texts, named=False))
    assert found.agreement[0] == pytest.approx(1 - np.mean([distance(t, line) for t in texts]))
    pairwise = 1 - np.mean(list(map(distance, texts, texts[1:])))
    assert task(found)["raw_agreement"] == pytest.approx(pairwise, abs=0.02)


def test_the_agreement_split_tests_on_equal_votes_and_validates_on_close_ones():
    line = "le conseil municipal de Belfort"
    items = [[line, line], [line, line + "."], [line, line, line[:-2]], [line], ["a", "b"]]
    split = agreement_split(typed(*items), MethodOptions())
    assert [SPLITS[code] for code in split] == ["test", "val", "train", "train", "train"]
