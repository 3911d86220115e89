import json
import pickle
import random
import subprocess
import sys
import zlib
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from rapidfuzz.distance import Levenshtein

from labelstore import plugins
from labelstore.aggregators.outcome import Outcome
from labelstore.kinds.texts import consensus as methods
from labelstore.kinds.texts import readings
from labelstore.kinds.texts.consensus.differences import compare_votes
from labelstore.kinds.texts.consensus.markup import unmatched
from labelstore.records import NONE, MethodOptions
from tests.support.crowds import anonymous, nothing_known
from tests.support.data import real_data
from tests.support.transcriptions import (
    codes_of,
    mistyped,
    read_transcriptions,
    sentences,
    simulate_typists,
    text_votes,
    texts_of,
    typed,
    word_error,
)

every_method = pytest.mark.parametrize("method", list(plugins.KINDS.load("text").methods))


def letter_pairs(texts):
    """A small stand-in for a sentence encoder."""
    vectors = np.zeros((len(texts), 64), np.float32)
    for vector, text in zip(vectors, texts.to_pylist(), strict=True):
        for at in range(len(text)):
            vector[zlib.crc32(text[at : at + 2].encode()) % 64] += 1
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def aggregate(votes, method="auto", known=None, **options):
    known = nothing_known(votes) if known is None else known
    return methods.aggregate(method, votes, known, MethodOptions(embed=letter_pairs, **options))


def consensus(*items, method="auto", **options):
    votes = typed(*items)
    return texts_of(aggregate(votes, method, **options), votes)


@pytest.fixture(scope="module")
def crowd():
    truth, rates = sentences(600), np.geomspace(0.02, 0.6, 12)
    return text_votes(simulate_typists(truth, rates, per_item=4), truth), truth, rates


@every_method
def test_a_lone_vote_is_the_text(method):
    assert consensus(["red fox", "", ""], method=method) == ["red fox"]


@every_method
def test_a_repeated_text_beats_single_others(method):
    assert consensus(["a", "a", "aaa", "a", "b"], method=method) == ["a"]


@every_method
def test_who_said_which_text_does_not_matter_among_strangers(method):
    orders = permutations(["to be or", "be or not", "or not to"])
    assert len({consensus(texts, method=method)[0] for texts in orders}) == 1


@every_method
@pytest.mark.parametrize("fold", [False, True])
def test_a_unanimous_text_comes_back_exactly(method, fold):
    texts = ['No. 5, "Old" Mill\n\n- the road', "今日は、 Tokyo都(石狩)", "?", "\\ q̣̇ 👩‍👩‍👧"]
    items = [[text] * 3 for text in texts]
    assert consensus(*items, method=method, fold_case=fold, fold_punctuation=fold) == texts


@every_method
def test_items_and_tasks_without_votes_have_no_label(method):
    votes = typed(["a b", "a b"], ["c"], ["d"])
    found = aggregate(votes.select(votes.item == 1), method)
    assert texts_of(found, votes) == [None, "c", None]
    assert list(np.isnan(found.confidence)) == [True, False, True]
    assert set(aggregate(votes.select(votes.item < 0), method).label) == {NONE}


@every_method
def test_anonymous_votes_each_count(method):
    votes = anonymous(typed(["old mill", "old hill", "old mill"], ["x y", "z y", "z y"]))
    assert texts_of(aggregate(votes, method), votes) == ["old mill", "z y"]


@every_method
def test_no_text_is_empty_or_has_loose_white_space(method):
    draw = random.Random(0)
    words = ["a", "bb", "c,", "-", "d\ne", "日本"]
    items = [
        [" ".join(draw.choices(words, k=draw.randint(1, 6))) for _ in range(draw.randint(1, 6))]
        for _ in range(300)
    ]
    for text in consensus(*items, method=method):
        assert text == text.strip() != ""
        assert not any(run in text for run in ("  ", " \n", "\n "))


@every_method
def test_shards_and_where_they_run_do_not_change_the_result(method, crowd, monkeypatch):
    def elsewhere(work, shards):
        return [pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))(s))) for s in shards]

    votes, _, _ = crowd
    whole = aggregate(votes, method)
    monkeypatch.setattr(readings, "_SHARD_BYTES", 20_000)
    parts = aggregate(votes, method, map=elsewhere)
    assert texts_of(parts, votes) == texts_of(whole, votes)
    np.testing.assert_allclose(parts.confidence, whole.confidence, rtol=1e-6)


@every_method
def test_held_out_scores_are_those_of_whole_fits_without_each_folds_answers(method):
    truth = sentences(60, words=3)
    votes = text_votes(simulate_typists(truth, np.geomspace(0.05, 0.6, 30), per_item=2), truth)
    gold, folds = codes_of(votes, truth[:40] + [None] * 20), [np.arange(20), np.arange(20, 40)]
    n_right = 0
    for fold in folds:
        known = np.where(np.isin(np.arange(60), fold), NONE, gold).astype(np.int32)
        n_right += (aggregate(votes, method, known).label[fold] == gold[fold]).sum()
    options = MethodOptions(embed=letter_pairs)
    assert 0 < len(methods.right_items(method, votes, gold, options, folds)) == n_right < 40


@every_method
def test_held_out_scores_follow_the_folding(method):
    votes = typed(["Old Mill."] * 2, ["a hill"] * 2, answers=["old mill", "a rill"])
    gold = codes_of(votes, ["old mill", "a rill"])
    for fold, share in ((False, 0), (True, 0.5)):
        options = MethodOptions(fold, fold, letter_pairs)
        scores = Outcome.of(
            plugins.KINDS.load("text"), method, votes, votes, gold, options
        ).gold_scores
        assert scores.method == scores.majority == share


@every_method
def test_known_answers_are_not_copied_in(method):
    votes = typed(["red fox", "red fox"], ["b", "b"], answers=["the red box"])
    found = aggregate(votes, method, codes_of(votes, ["the red box", None]))
    assert texts_of(found, votes) == ["red fox", "b"]


@every_method
def test_word_rows_spell_the_text(method, crowd):
    votes, _, _ = crowd
    found = aggregate(votes, method)
    words = found.tables["word_stats"].to_pandas().sort_values(["item", "position"])
    assert list(words.groupby("item").word.agg(" ".join)) == texts_of(found, votes)
    others = words.alternatives.map(lambda text: sum(a["confidence"] for a in json.loads(text)))
    assert (words.confidence + others).max() <= 1.001
    assert (words.groupby("item").confidence.min() >= found.confidence - 1e-9).all()


def test_two_votes_that_differ_give_one_of_them_as_a_tie():
    items = [["1790", "1709"], ["Jean", "Paul"], ["Jean Roy 1790", "Paul Roy 1709"], ["an", "An"]]
    votes = typed(*items)
    found = aggregate(votes)
    assert all(text in texts for text, texts in zip(texts_of(found, votes), items, strict=True))
    assert found.is_tie.all()
    assert (found.confidence < 0.5 + 1e-9).all()


def test_ties_favour_neither_annotator_nor_the_alphabet():
    texts = consensus(*[[f"a{n}", f"b{n}"] for n in range(200)])
    assert 70 < sum(text[0] == "a" for text in texts) < 130


def test_two_annotators_who_always_work_together_stay_equals():
    frame = simulate_typists(sentences(500), [0.15, 0.15], per_item=2)
    first, second = aggregate(text_votes(frame)).weight
    assert 0.7 < first / second < 1.4


def test_a_word_split_by_one_vote_is_not_doubled():
    items = [["is any one here", "is anyone here"], ["J.G. Jack", "J. G. Jack"]]
    assert all(text in texts for text, texts in zip(consensus(*items), items, strict=True))


def test_each_vote_may_be_wrong_in_another_place():
    items = [
        ["the olb mill road", "the old mill rood", "tho old mill road"],
        ["今日は晴れです", "今目は晴れです。", "今日は晴わです。"],
        ["Dear Sir,\nI writ", "Dear Sir, I write", "Deer Sir,\nI write"],
    ]
    assert consensus(*items) == ["the old mill road", "今日は晴れです。", "Dear Sir,\nI write"]


def test_case_and_punctuation_do_not_split_the_vote_for_a_word():
    assert consensus(["Mill.", "mill", "Mill.", "hill", "hill", "Mill"]) == ["Mill."]


def test_a_folding_removes_the_doubt_and_keeps_the_typed_form():
    votes = typed(["Old Mill.", "old mill"])
    strict, folded = aggregate(votes), aggregate(votes, fold_case=True, fold_punctuation=True)
    assert texts_of(folded, votes)[0] in ("Old Mill.", "old mill")
    assert strict.is_tie[0] and not folded.is_tie[0]
    assert strict.confidence[0] < 0.5 < folded.confidence[0]


@pytest.mark.parametrize(
    ("opens", "closes"), [("[u]", "[/u]"), ('<del n="1">', "</del>"), ("(", ")"), ('"', '"')]
)
def test_merging_leaves_no_tag_unclosed(opens, closes):
    texts = [f"{opens}old mill{closes} road", f"{opens}old mill road{closes}", "old mill road"]
    for text in consensus(*[texts] * 20):
        assert text in texts


def test_a_lone_tag_is_not_an_unclosed_one():
    assert unmatched(["a [illegible] (b) <br>", "[u]a (b[/u])", "[u]a[/u] 1)"]) == [
        [],
        ["[u", "(", "[/u]", ")"],
        [")"],
    ]
    assert consensus(["[sic] a x", "[sic] y b", "[sick] a b"]) == ["[sic] a b"]


def test_auto_invents_no_word(crowd):
    votes, _, _ = crowd
    given = pd.Series(votes.labels.texts.take(votes.label).to_pylist()).groupby(votes.item)
    for text, texts in zip(texts_of(aggregate(votes), votes), given.agg(" ".join), strict=True):
        assert set(text.split()) <= set(texts.split())


def test_auto_learns_who_is_careful_and_so_beats_rover(crowd):
    votes, truth, rates = crowd
    found = aggregate(votes)
    assert np.corrcoef(np.log(found.weight), np.log(rates))[0, 1] < -0.95
    rover = word_error(texts_of(aggregate(votes, "rover"), votes), truth)
    assert word_error(texts_of(found, votes), truth) < 0.75 * rover


def test_known_answers_show_which_of_two_annotators_to_trust():
    truth = [f"{n} {n + 1000}" for n in range(200)]
    votes = typed(*[[text, text + "0"] for text in truth])
    known = codes_of(votes, truth[:10] + [None] * 190)
    assert aggregate(votes).is_tie.all()
    assert texts_of(aggregate(votes, known=known), votes) == truth


def test_confidence_is_the_share_of_right_texts(crowd):
    votes, truth, _ = crowd
    found = aggregate(votes)
    is_right = np.equal(texts_of(found, votes), truth)
    assert abs(found.confidence.mean() - is_right.mean()) < 0.08
    assert found.confidence[~is_right].mean() < 0.6


def test_known_answers_correct_a_confidence_that_the_votes_overstate():
    truth = sentences(400, words=3)
    items = [[text + "s" * (n % 2)] * 3 for n, text in enumerate(truth)]
    votes = typed(*items, answers=truth)
    assert aggregate(votes).confidence.mean() > 0.9
    known = codes_of(votes, truth[:100] + [None] * 300)
    assert 0.4 < aggregate(votes, known=known).confidence[100:].mean() < 0.65


def test_a_word_lists_its_alternatives_best_first():
    votes = typed(['a "b\\" c'] * 3 + ['a "d\\" c'] * 2 + ["a c"])
    first, second, _ = aggregate(anonymous(votes)).tables["word_stats"].to_pylist()
    assert (first["word"], first["position"], first["alternatives"]) == ("a", 1, "[]")
    assert second["word"] == '"b\\"' and second["confidence"] < first["confidence"]
    assert [other["word"] for other in json.loads(second["alternatives"])] == ['"d\\"', ""]


def test_the_majority_pools_texts_that_are_equal_under_the_folding():
    texts = ["a hill", "a hill", "a hill", "A mill", "a mill", "a mill", "A MILL"]
    assert consensus(texts, method="majority") == ["a hill"]
    assert consensus(texts, method="majority", fold_case=True) == ["a mill"]


def test_the_medoid_is_the_vote_with_the_fewest_edits_to_the_others(crowd):
    votes, _, _ = crowd
    given = pd.Series(votes.labels.texts.take(votes.label).to_pylist()).groupby(votes.item)
    for text, texts in zip(
        texts_of(aggregate(votes, "medoid"), votes), given.agg(list), strict=True
    ):
        edits = {a: sum(Levenshtein.distance(a, b) for b in texts) for a in texts}
        assert edits[text] == min(edits.values())


def test_rasa_picks_what_crowd_kits_does():
    import pyarrow as pa
    from crowdkit.aggregation import RASA

    frame = simulate_typists(sentences(30), np.geomspace(0.2, 0.6, 8), per_item=6)
    votes = text_votes(frame)
    frame.columns = ["task", "worker", "output"]
    frame["embedding"] = list(letter_pairs(pa.array(frame.output)).astype(float))
    assert texts_of(aggregate(votes, "rasa"), votes) == list(RASA().fit_predict(frame).output)


@pytest.mark.parametrize("method", ["auto", "rover", "rover-char", "medoid"])
def test_texts_at_the_length_limit_are_merged(method):
    draw = random.Random(0)
    page = sentences(1, words=2500)[0][:9_900].strip()
    given = [mistyped(page, 0.02, draw) for _ in range(4)] + [page[:3000].strip()]
    assert Levenshtein.distance(consensus(given, method=method)[0], page) < 150


@every_method
def test_an_item_may_have_very_many_votes(method):
    draw, line = random.Random(0), sentences(1)[0]
    votes = typed([mistyped(line, 0.3, draw) for _ in range(5000)], named=False)
    assert texts_of(aggregate(votes, method), votes) == [line]


def test_votes_are_shown_in_columns_with_their_differences():
    rows = compare_votes(["the old mill", "The mill", "the olde mill road"])
    assert [[word.text for word in row] for row in rows] == [
        ["the", "old", "mill", ""],
        ["The", "", "mill", ""],
        ["the", "olde", "mill", "road"],
    ]
    assert [sum(word.differs for word in row) for row in rows] == [0, 2, 2]


def test_a_word_left_out_moves_no_other_word_from_its_column():
    words = ["one", "little", "letter", "was", "never", "sent"]
    rows = compare_votes([" ".join(words[:n] + words[n + 1 :]) for n in range(6, -1, -1)])
    assert [sum(word.differs for word in row) for row in rows] == [0] + [1] * 6


@pytest.mark.parametrize(
    ("name", "most"), [("crowdspeech-dev-clean", 5.7), ("crowdspeech-dev-other", 11.5)]
)
def test_word_error_on_crowdspeech(name, most):
    frame, truth = read_transcriptions(real_data("text", name))
    votes = text_votes(frame)
    assert word_error(texts_of(aggregate(votes), votes), truth) < most


def test_a_word_that_most_typed_is_kept_beside_one_that_is_spelt_alike():
    whole = "this they than them that there"
    given = [whole, whole, *[whole.replace(" there", "")] * 2, whole.replace(" that", "")]
    votes = typed(given, named=False)
    assert texts_of(aggregate(votes), votes) == [whole]


def test_a_method_names_its_settings_without_loading_numba():
    code = """
import sys
from labelstore.kinds.texts.registry import METHODS
print([name for name in METHODS if "text_encoder" in METHODS.load(name).settings])
print("numba" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.splitlines() == ["['hrrasa', 'rasa']", "False"]
