"""Real exports, against counts made independently with the standard library's parsers."""

import pytest

from labelstore.errors import InputError
from tests.support.data import real_data

TRUCKS = {"item": "image", "annotator_from_file": True}

# Files, options; then items, annotators and votes (less repeats), and the votes for one label.
COUNTS = [
    ("label_studio/leoka_*", {}, 12, 3, 33, None),
    ("label_studio/chart_*", {"question": "Infection"}, 1, 3, 3, ("Suspected", 2)),
    ("label_studio/chart_*", {"question": "Deceased Datetime"}, 1, 3, 3, ("11/12/25", 2)),
    ("label_studio/ocr_textarea.json", {}, 4, 1, 4, ("UNSTABLE ANGINA", 1)),
    ("label_studio/ocr_textarea.min.json", {}, 4, 1, 4, ("UNSTABLE ANGINA", 1)),
    ("label_studio/sdk_*", {}, 1, 1, 1, ('Yes " "" \n \t \t а б в', 1)),
    ("label_studio/trucks_3_*", {}, 20, 3, 60, ("No Truck", 36)),
    ("label_studio/trucks_person*", TRUCKS, 20, 3, 60, ("not_truck", 36)),
    ("label_studio/trucks_person3.csv", {}, 20, 1, 20, ("not_truck", 14)),
    ("label_studio/reviews_*", {}, 30, 1, 30, ("Positive", 17)),
    ("zooniverse/nfn_*", {"question": "T2", "kind": "text"}, 22, 39, 70 - 1, None),
    ("zooniverse/nfn_*", {"question": "Location", "kind": "text"}, 22, 39, 70 - 1, None),
    ("zooniverse/nfn_*", {"question": "T6", "kind": "text"}, 22, 37, 68 - 1, None),
    ("zooniverse/nfn_*", {"question": "T8"}, 22, 39, 70 - 1, ("8 - August", 3)),
    ("zooniverse/supernovae_c*", {"question": "T0"}, 7, 1, 7, ("No", 4)),
    ("zooniverse/supernovae_c*", {"question": "T1"}, 3, 1, 3, ("No", 2)),
    ("zooniverse/fossil_*", {"question": "371/T5"}, 15, 7, 15, ("OK to study", 10)),
    ("zooniverse/fossil_*", {"question": "T5", "workflow": "1962"}, 25, 6, 25, ("OK to study", 7)),
    ("mturk/wedding_*", {}, 17, 11, 51, ("Yes", 35)),
    ("mturk/adjectives_*", {"question": "adj_1"}, 31, 45, 93, ("No", 81)),
    ("mturk/adjectives_*", {"question": "adj_*"}, 310, 45, 930, ("No", 809)),
    ("mturk/alignment_*", {"question": "sureAlignments", "kind": "text"}, 30, 3, 46, None),
    ("mturk/crowdtruth_*", {}, 7, 17, 63, ("B", 18)),
    ("toloka/argument_*", {}, 21, 190, 375, ("3", 176)),
    ("toloka/bees.tsv", {"question": "result"}, 53, 12, 360, ("flavipes", 134)),
    ("appen/weather_*", {}, 33, 40, 544 - 141, None),
    ("appen/relex_*", {}, 10, 67, 150, ('["NONE"]', 18)),
    ("appen/medical_*", {}, 21, 41, 147, ("no_relation", 56)),
    ("prodigy/pydata_*", {}, 10, 42, 399 - 12, None),
    ("prodigy/presto_*", {}, 48, 3, 142, ("distorsión", 58)),
    ("prodigy/github_*", {}, 99, 1, 99, ("reject", 65)),
    ("doccano/tweets_*", {}, 100, 3, 300, ('["Irrelevant","Positive"]', 2)),
    ("doccano/tweets_person1.csv", {}, 100, 1, 100, ("Positive", 45)),
    ("doccano/legacy_classification.csv", {}, 3, 1, 3, ("17", 2)),
    ("doccano/legacy_classification.jsonl", {}, 3, 1, 3, ("17", 2)),
    ("doccano/legacy_seq2seq.jsonl", {}, 3, 2, 3, ("私 は テニス 部員 で す 。", 1)),
    ("sagemaker/vehicles.*", {}, 10, 1, 10, ("Airplane", 3)),
    ("sagemaker/bananas.*", {}, 119, 1, 119, ("unripe banana", 118)),
    ("wide/keystone_*", {}, 235, 2, 470, ("IS_METHODS_KEYSTONE", 172)),
    ("wide/tweets_*", {}, 100, 8, 800, ("Positive", 313)),
    ("wide/herbarium_*", {"kind": "text"}, 99, 3, 231, ("P.D. Hurd", 9)),
    ("wide/relations_*", {}, 519, 3, 1557, ("0", 98)),
    ("wide/relevance_*", {}, 30, 4, 120, ("2", 42)),
]
REFUSALS = [
    ("label_studio/trucks_person*", "--item image"),
    ("zooniverse/supernovae_workflows.csv", "holds no annotations"),
    ("zooniverse/andromeda_*", "drawn marks, which cannot be imported"),
    ("mturk/alignment_*", "Pick one with --question"),
    ("doccano/spans.jsonl", "holds spans"),
    ("sagemaker/consolidation_*", "holds boxes"),
]


def files(pattern):
    return sorted(real_data("exports").glob(pattern))


def test_real_exports_give_their_counts_and_nothing_more_when_repeated(duck_store):
    cases = {f"{case[0]} {list(case[1].values())}": case for case in COUNTS}
    duck_store._workspace.create()
    with duck_store._workspace.db.in_one_go():
        for task, (pattern, options, *_) in cases.items():
            imported = duck_store.import_(*files(pattern) * 2, task=task, **options)
            assert not any(one.batch for one in imported[len(imported) // 2 :]), task
    found = {}
    for task, votes in duck_store.sql("FROM votes").groupby("task"):
        label = cases[task][-1] and cases[task][-1][0]
        share = label and (label, (votes["label"] == label).sum())
        found[task] = (*votes[["item", "annotator"]].nunique(dropna=False), len(votes), share)
    assert found == {task: case[2:] for task, case in cases.items()}


@pytest.mark.parametrize(("pattern", "cause"), REFUSALS)
def test_a_real_export_that_cannot_be_taken_as_it_is_says_why(duck_store, pattern, cause):
    with pytest.raises(InputError, match=cause):
        duck_store.import_(*files(pattern))


def test_every_real_export_is_covered():
    assert {path for case in COUNTS + REFUSALS for path in files(case[0])} == set(files("*/*"))
