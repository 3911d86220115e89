"""Machines are scored against people and gold, and people's figures do not depend on them."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from rapidfuzz.distance import Levenshtein
from sklearn.metrics import cohen_kappa_score

from tests.support.data import real_data
from tests.support.reviewing import client_of
from tests.support.stores import command, open_new, rows, simulated, view, votes

KINDS = ["class", "ordinal", "multilabel", "text"]
SIMILARITY = {
    "multilabel": lambda one, other: len({*one} & {*other}) / len({*one} | {*other}),
    "text": Levenshtein.normalized_similarity,
}


def crowd(kind):
    """People, two machines and gold. Some items have one person, and some have none."""
    everyone = simulated(kind, items=120)
    is_machine = everyone.annotator.isin(["person0", "person1"])
    machines = everyone[is_machine].replace({"person0": "gpt", "person1": "ocr"})
    gold = everyone.drop_duplicates("item")[["item", "label"]][::2]
    return everyone[~is_machine].sample(frac=0.6, random_state=0), machines, gold


def filled(store, kind, people, machines=None, gold=None):
    if people is not None:
        store.import_(people, kind=kind)
    if machines is not None:
        store.import_(machines, kind=kind, source="machine")
    if gold is not None:
        store.gold(gold)
    store.run("aggregate")
    return store


def quality(store, source):
    found = store.annotators().set_index("annotator").sort_index()
    return found[found.source == source]


def beside_people(machines, people, kind):
    both = machines.merge(people, on="item", suffixes=("", "_other"))
    similarity = SIMILARITY.get(kind, lambda one, other: float(one == other))
    return both.assign(similarity=list(map(similarity, both.label, both.label_other)))


def check_agreement(store, kind, people, machines):
    per_item = beside_people(machines, people, kind).groupby(["annotator", "item"]).similarity
    expected, found = per_item.mean().groupby("annotator"), quality(store, "machine")
    assert found.n_votes.to_dict() == machines.annotator.value_counts().to_dict()
    assert found.n_compared.to_dict() == expected.size().to_dict()
    assert found.agreement.to_dict() == pytest.approx(expected.mean().to_dict())
    assert found.eval("agreement_low < agreement < agreement_high").all()
    assert found.spam_score.between(0, 1).all()


def check_pairs(store, kind, people, machines):
    both = beside_people(machines, people, kind).astype({"label": str, "label_other": str})
    expected = {
        pair: (
            len(on),
            (on.label == on.label_other).mean(),
            cohen_kappa_score(on.label, on.label_other),
        )
        for pair, on in both.groupby(["annotator", "annotator_other"])
        if len(on) >= 10
    }
    found = store.sql("SELECT * FROM annotator_pairs").set_index(["annotator", "other_annotator"])
    found = found.loc[machines.annotator.unique(), ["n_items", "agreement", "kappa"]]
    assert {*found.index} == {*expected} != set()
    np.testing.assert_allclose(found.loc[list(expected)], list(expected.values()), atol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_a_machine_is_scored_against_people_and_gold(store, kind):
    people, machines, gold = crowd(kind)
    filled(store, kind, people, machines, gold)
    check_agreement(store, kind, people, machines)
    if kind != "text":
        check_pairs(store, kind, people, machines)
    on_gold = machines.merge(gold, on="item")
    right = (on_gold.label_x == on_gold.label_y).groupby(on_gold.annotator)
    found = quality(store, "machine")
    assert found.gold_votes.to_dict() == right.size().to_dict()
    assert found.gold_accuracy.to_dict() == pytest.approx(right.mean().to_dict())


@pytest.mark.parametrize(
    ("name", "kind"), [("cebab-aspects", "class"), ("cebab-stars", "ordinal"), ("mtbench", "class")]
)
def test_language_models_are_scored_against_real_people(duck_store, name, kind):
    frame = pd.read_parquet(real_data("judges", name, "annotations.parquet"))
    people, machines = (
        frame[frame.source == s].drop(columns="source") for s in ("human", "machine")
    )
    filled(duck_store, kind, people, machines)
    check_agreement(duck_store, kind, people, machines)
    check_pairs(duck_store, kind, people, machines)


def test_a_machines_confusion_is_with_the_label_that_leads_among_people(duck_store):
    people, machines, _ = crowd("class")
    duck_store.import_(people)
    duck_store.run("aggregate", method="majority")
    leading = duck_store.sql("SELECT item, label AS others_label FROM item_quality")
    expected = machines.merge(leading).groupby(["annotator", "others_label", "label"]).size()
    filled(duck_store, "class", None, machines)
    found = view(duck_store, "annotator_confusion").query("annotator in ['gpt', 'ocr']")
    found = found.set_index(["annotator", "others_label", "given_label"])
    assert found.votes.to_dict() == expected.to_dict()
    shares = expected / expected.groupby(level=[0, 1]).transform("sum")
    assert found.share.to_dict() == pytest.approx(shares.to_dict())


def test_a_machines_errors_are_edits_to_the_medoid_of_peoples_texts(duck_store):
    people, machines, _ = crowd("text")
    found = quality(filled(duck_store, "text", people, machines), "machine")
    typed = people.groupby("item").label.agg(list)
    for name, (column, split) in product(found.index, [("cer", list), ("wer", str.split)]):
        terms = []
        for item, text in machines[machines.annotator == name][["item", "label"]].to_numpy():
            if texts := [split(other) for other in typed.get(item, [])]:
                far = [sum(Levenshtein.distance(t, other) for other in texts) for t in texts]
                medoids = [t for t, edits in zip(texts, far, strict=True) if edits == min(far)]
                each = [(Levenshtein.distance(split(text), t), len(t)) for t in medoids]
                terms.append(np.mean(each, axis=0))
        assert found.loc[name, column] == pytest.approx(np.divide(*np.sum(terms, axis=0)))


@pytest.mark.parametrize("kind", KINDS)
def test_peoples_figures_do_not_change_because_machines_voted(tmp_path, kind):
    people, machines, gold = crowd(kind)
    anonymous, namesake = (machines.assign(annotator=name) for name in (None, "person2"))
    machines = pd.concat([machines, anonymous, namesake.drop_duplicates("item")])
    gold = gold[gold["item"].isin(people["item"])]
    alone = filled(open_new(tmp_path / "a"), kind, people, None, gold)
    joined = filled(open_new(tmp_path / "b"), kind, people, machines, gold)
    for name in ("annotator_quality", "annotator_confusion", "annotator_pairs"):
        before, after = (view(store, name, without=["weight"]) for store in (alone, joined))
        of_people = ~after.filter(like="annotator").isin(["gpt", "ocr"]).any(axis=1)
        assert_frame_equal(before, after[of_people].reset_index(drop=True), obj=name)


@pytest.mark.parametrize("kind", KINDS)
def test_a_machine_that_never_varies_is_a_spammer(duck_store, kind):
    people = simulated(kind, items=300)
    copy = people.drop_duplicates("item").assign(annotator="copy")
    stuck = copy.assign(annotator="stuck", label=[copy.label.iloc[0]] * len(copy))
    found = quality(filled(duck_store, kind, people, pd.concat([copy, stuck])), "machine")
    assert found.spam_score.stuck > 0.8 > 0.4 > found.spam_score["copy"]
    assert pd.isna(found.favoured_label["copy"])
    if kind != "text":
        assert found.favoured_label.stuck in stuck.label.iloc[0] and found.favour_ratio.stuck > 2


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_without_people_machines_have_only_gold_to_go_by(duck_store, kind):
    _, machines, gold = crowd(kind)
    found = quality(filled(duck_store, kind, None, machines, gold), "machine")
    assert found.n_compared.tolist() == [0, 0] and found.gold_accuracy.between(0.01, 0.99).all()
    assert found[["agreement", "spam_score", "cer", "favoured_label"]].isna().all(axis=None)
    assert not len(view(duck_store, "annotator_pairs")) + len(
        view(duck_store, "annotator_confusion")
    )


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_beside_lone_people_a_machine_has_agreement_but_no_spam_score(duck_store, kind):
    people, machines, _ = crowd(kind)
    filled(duck_store, kind, people.drop_duplicates("item").drop(columns="annotator"), machines)
    found = quality(duck_store, "machine")
    assert found.agreement.between(0.1, 0.9).all() and found.spam_score.isna().all()


def test_machines_that_count_are_scored_like_people_and_still_marked(store):
    given = votes(" ".join(f"i{n}=xyy" for n in range(10)))
    store.import_(given[given.annotator == "1"])
    store.import_(given, source="machine")
    figures = "SELECT annotator, source, n_votes, agreement FROM annotator_quality ORDER BY 1"
    store.run("aggregate")
    assert rows(store, figures) == [
        ("1", "human", 10, None), ("2", "machine", 10, 0), ("3", "machine", 10, 0),
    ]  # fmt: skip
    store.configure(count_machine_votes=True)
    store.run("aggregate")
    third = pytest.approx(1 / 3)
    assert rows(store, figures) == [
        ("1", "human", 20, third), ("2", "machine", 10, third), ("3", "machine", 10, third),
    ]  # fmt: skip
    pairs = rows(store, "SELECT annotator, other_annotator FROM annotator_pairs")
    assert ("2", "3") in pairs and ("1", "1") not in pairs


def test_the_command_the_pages_and_the_report_mark_machines(duck_store, tmp_path):
    filled(duck_store, "class", *crowd("class"))
    lines = command(duck_store, "annotators").stdout.splitlines()[2:]
    assert {line.split()[0] for line in lines if line.endswith("machine")} == {"gpt", "ocr"}
    report = duck_store.report(tmp_path / "report.html").read_text()
    client, tag = client_of(duck_store), '<span class="tag model">machine</span>'
    for listing in (report, client.get("/annotators").text):
        assert listing.count(tag) == 2 and "no overlap" not in listing
    machine, person = (client.get(f"/annotator?name={name}").text for name in ("gpt", "person2"))
    assert tag in machine and "Confusion" in machine and tag not in person
