import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import average_precision_score

from tests.support.features import feature_frame
from tests.support.learning import crowd, features_of, indexed, summaries
from tests.support.postgres import one_back_end
from tests.support.stores import rows, simulated, view, votes

QUALITY = "SELECT * FROM item_quality"


def flags(store):
    found = rows(store, "SELECT item, reason, state FROM flags")
    return {item: (reason, state) for item, reason, state in found}


def later(item, labels):
    annotators = [f"later-{label}{n}" for n, label in enumerate(labels)]
    return pd.DataFrame({"item": item, "annotator": annotators, "label": list(labels)})


def probabilities(truth, sure=0.9):
    ticks = pd.get_dummies(truth).astype(float)
    return (sure * ticks + (1 - sure) / ticks.shape[1]).rename_axis("item").reset_index()


def test_suspicion_is_calibrated_and_models_never_change_a_label(duck_store):
    crowd_votes, truth = crowd(1000)
    duck_store.import_(crowd_votes)
    duck_store.run("flag", method="majority")
    alone = indexed(duck_store, QUALITY)
    duck_store.attach(features_of(truth, apart=0.6))
    duck_store.run()
    found = indexed(duck_store, QUALITY)
    wrong = found.label != truth

    assert (found.label == alone.label).all()
    assert (found.assisted_label == truth).mean() > (alone.assisted_label == truth).mean() + 0.05
    assert average_precision_score(wrong, found.suspicion) > 0.85
    for _, part in found.assign(wrong=wrong).groupby(pd.cut(found.suspicion, [0, 0.1, 0.6, 1])):
        assert part.wrong.mean() == pytest.approx(part.suspicion.mean(), abs=0.1)
    suspects = indexed(
        duck_store, "SELECT * FROM flags WHERE reason = 'suspect' AND state = 'open'"
    )
    assert (suspects.suggestion != suspects.label).all()
    promised = found.assisted_confidence[suspects.index].mean()
    assert (suspects.suggestion == truth[suspects.index]).mean() == pytest.approx(promised, abs=0.1)


def test_a_model_that_knows_nothing_does_no_harm_to_uneven_classes(duck_store):
    crowd_votes, truth = crowd(600, skew=2.5)
    duck_store.import_(crowd_votes)
    duck_store.attach(features_of(truth, apart=0))
    duck_store.run()
    found = indexed(duck_store, QUALITY)
    assert (found.assisted_label == truth).mean() > (found.label == truth).mean() - 0.015


def test_wrong_labels_are_found_with_one_anonymous_vote_an_item(duck_store):
    crowd_votes, truth = crowd(500, per_item=1, skill=(0.85, 0.85))
    duck_store.import_(crowd_votes.drop(columns="annotator"))
    duck_store.attach(features_of(truth))
    duck_store.run()
    wrong = indexed(duck_store, QUALITY).label != truth
    flagged = wrong.index.isin(list(flags(duck_store)))
    assert wrong[flagged].mean() > 0.8
    assert flagged[wrong].mean() > 0.6


def test_without_content_flags_come_from_votes_alone_and_say_so(store):
    store.import_(votes("a=xy b=xxx c=yyy d=xxyyyx e=xxxxxy f=xxxyyzz").drop(columns="annotator"))
    found = summaries(store, method="majority")
    assert "No content" in found["train"]["message"]
    assert "votes alone" in found["flag"]["message"]
    assert sorted(flags(store)) == list("adf")
    assert flags(store)["f"] == ("ambiguous", "open")
    assert indexed(store, QUALITY).unchecked_reason.notna().all()
    wanted = [item for (item,) in rows(store, "SELECT item FROM needs_votes")]
    assert wanted[0] == "a"
    store.decide("a", accept=True)
    assert ("a",) not in rows(store, "SELECT item FROM needs_votes")


def test_flagging_from_votes_loads_no_model_library(duck_store):
    duck_store.import_(votes("a=xy b=xx"))
    script = (
        "import sys, labelstore; labelstore.open(sys.argv[1]).run();"
        "sys.exit(str({'torch', 'sklearn', 'cleanlab'} & {*sys.modules} or '') or None)"
    )
    subprocess.run([sys.executable, "-c", script, duck_store.folder], check=True)


@one_back_end
def test_a_flag_keeps_its_identity_through_clearing_deciding_and_dispute(store):
    def run():
        summary = summaries(store, "flag", method="majority")["flag"]
        states = [state for _, state in flags(store).values()]
        assert summary["n_flags"] == len(states)
        assert all(summary[each] == states.count(each) for each in ("open", "decided", "cleared"))

    store.import_(votes("a=xy b=xx c=yy").drop(columns="annotator"))
    run()
    first_run = rows(store, "SELECT first_run FROM flags")
    store.import_(later("a", "xxxx"))
    run()
    assert flags(store) == {"a": ("ambiguous", "cleared")}
    store.import_(later("a", "yyyy"))
    run()
    assert flags(store) == {"a": ("ambiguous", "open")}

    store.decide("a", label="x")
    assert flags(store) == {"a": ("ambiguous", "decided")}
    run()
    store.decide("a", undo=True)
    assert flags(store) == {"a": ("ambiguous", "open")}
    store.decide("a", label="x")
    store.import_(later("a", "x").assign(annotator="agrees"))
    assert flags(store) == {"a": ("ambiguous", "decided")}

    store.import_(later("a", "zz"))
    assert rows(store, "SELECT reason, state, label, suggestion FROM flags") == [
        ("disputed", "open", "x", "z")
    ]
    run()
    store.run("flag", force=True)
    store.decide("a", accept=True)
    assert flags(store)["a"][1] == "decided"
    assert rows(store, "SELECT first_run FROM flags") == first_run
    history = rows(store, "SELECT event FROM flag_history WHERE event <> 'changed' ORDER BY run")
    assert history == [("opened",), ("cleared",), ("reopened",), ("reopened",)]


def test_later_votes_open_a_flag_on_a_decision_that_never_had_one(store):
    store.import_(votes("a=xx b=yy"))
    store.decide("a", label="x")
    store.import_(later("a", "y"))
    store.run("flag")
    assert flags(store) == {"a": ("disputed", "open")}
    store.decide("a", remove=True)
    assert flags(store) == {"a": ("disputed", "decided")}


def test_an_unchanged_store_gives_an_unchanged_queue(trained):
    before = [view(trained, name) for name in ("flags", "flag_history")]
    trained.run(force=True)
    assert len(before[0])
    assert_frame_equal(view(trained, "flags"), before[0])
    assert_frame_equal(view(trained, "flag_history"), before[1])


def test_outside_columns_are_matched_by_name_and_a_missing_class_goes_unchecked(duck_store):
    crowd_votes, truth = crowd(200)
    duck_store.import_(crowd_votes)
    duck_store.configure(promote="always")
    given = probabilities(truth)
    lacking = probabilities(truth.replace("c0002", "c0000"))
    found = []
    for frame in (given, given[given.columns[::-1]], lacking):
        duck_store.attach(frame, predictions="mine", out_of_sample=True)
        duck_store.run()
        found.append(indexed(duck_store, QUALITY))
    assert_frame_equal(found[0], found[1])
    assert (found[0].assisted_label == truth).mean() > 0.95
    assert (found[2].unchecked_reason.notna() == (found[2].label == "c0002")).all()


def test_an_outside_model_of_some_items_joins_the_ensemble(duck_store):
    crowd_votes, truth = crowd(200)
    duck_store.import_(crowd_votes)
    duck_store.attach(features_of(truth, apart=0)[:150])
    duck_store.attach(probabilities(truth)[50:], predictions="mine", out_of_sample=True)
    duck_store.run()
    ensemble = indexed(duck_store, "SELECT * FROM predictions WHERE model = 'ensemble'")
    assert len(ensemble) == 200
    assert (ensemble.label == truth)[50:].mean() > 0.9


def test_a_class_with_one_item_or_none_could_not_be_checked_which_is_not_clean(duck_store):
    crowd_votes, truth = crowd(200)
    crowd_votes.loc[crowd_votes["item"] == truth.index[1], "label"] = "rare"
    duck_store.import_(crowd_votes, classes=[*sorted(set(truth)), "rare", "unused"])
    duck_store.attach(features_of(truth)[1:])
    summary = summaries(duck_store)["flag"]
    reasons = indexed(duck_store, QUALITY).unchecked_reason.dropna()
    assert reasons.tolist() == ["no model has scored it", "its class is too rare"]
    assert summary["unchecked"] == 2
    assert "could not be checked" in summary["message"]
    assert truth.index[1] not in flags(duck_store)


def test_flags_follow_a_class_merge_before_the_model_is_retrained(trained, truth):
    trained.merge_classes("c0002", into="c0001")
    trained.run("flag")
    assisted = indexed(trained, QUALITY).assisted_label
    assert (assisted == truth.replace("c0002", "c0001")).mean() > 0.95


def test_a_class_that_came_after_the_model_goes_unchecked_and_unflagged(trained, truth):
    renamed = truth.index[:20]
    again = trained.sql("SELECT item, annotator FROM votes").query("item in @renamed")
    trained.import_(again.assign(label="new"))
    trained.run("flag")
    found = indexed(trained, QUALITY).loc[renamed]
    assert (found.unchecked_reason == "its class is too rare").all()
    assert (found.assisted_label == "new").all()


def test_cleanlabs_methods_stay_selectable(trained, truth):
    from cleanlab.filter import find_label_issues

    trained.configure(flag_method="confident-learning")
    trained.run()
    whole = trained.sql("SELECT * FROM prediction_probabilities WHERE model = 'ensemble'")
    whole = whole.pivot(index="item", columns="label", values="probability")
    labels = whole.columns.get_indexer(indexed(trained, QUALITY).label)
    expected = whole.index[find_label_issues(labels, whole.to_numpy(), n_jobs=1)]
    suspects = [item for item, flag in flags(trained).items() if flag == ("suspect", "open")]
    assert sorted(suspects) == list(expected)

    trained.configure(flag_method="crowdlab")
    trained.run()
    found = indexed(trained, QUALITY)
    assert (found.assisted_label == truth).mean() > (found.label == truth).mean()


def test_ordinal_labels_go_through_train_and_flag(duck_store):
    crowd_votes, truth = crowd(200)
    duck_store.import_(crowd_votes, kind="ordinal", classes=["c0002", "c0000", "c0001"])
    duck_store.attach(features_of(truth))
    duck_store.run()
    assert (indexed(duck_store, QUALITY).assisted_label == truth).mean() > 0.93


@pytest.mark.parametrize("settings", [{}, {"model": "tests.support.features:logistic"}])
def test_multilabel_sets_go_through_train_and_flag(duck_store, settings):
    random = np.random.default_rng(0)
    names, ticks = np.array(["p", "q", "r"]), random.random((300, 3)) < [0.5, 0.3, 0.2]
    items = [f"i{n:03}" for n in range(300)]
    given = [
        (item, f"a{annotator}", names[row ^ (random.random(3) < 0.2)].tolist())
        for item, row in zip(items, ticks, strict=True)
        for annotator in range(3)
    ]
    duck_store.import_(
        pd.DataFrame(given, columns=["item", "annotator", "label"]), kind="multilabel"
    )
    duck_store.attach(feature_frame(items, ticks + random.normal(0, 0.25, ticks.shape)))
    duck_store.configure(**settings)
    duck_store.run()
    truth = [json.dumps(names[row].tolist(), separators=(",", ":")) for row in ticks]
    found = indexed(duck_store, QUALITY)
    assert (found.assisted_label == truth).mean() > (found.label == truth).mean() + 0.1
    assert average_precision_score(found.label != truth, found.suspicion) > 0.85


@pytest.mark.parametrize("kind", ["multilabel", "text"])
def test_sets_and_texts_are_assessed_from_votes_alone(duck_store, kind):
    duck_store.import_(simulated(kind), kind=kind)
    duck_store.run("flag")
    found = indexed(duck_store, QUALITY)
    assert found.suspicion.between(0, 1).all()
    assert found.assisted_label.notna().all()


def test_the_empty_set_is_not_suggested_where_nobody_gave_it(duck_store):
    scattered = [["p"], ["p"], ["q"], ["r"], ["s"], ["t"], ["u"]]
    given = pd.DataFrame({"item": ["a"] * 7 + ["b"] * 3, "label": scattered + [["q"]] * 3})
    duck_store.import_(given, kind="multilabel")
    duck_store.run("flag")
    found = indexed(duck_store, QUALITY)
    assert found.assisted_label.tolist() == found.label.tolist() == ['["p"]', '["q"]']
    assert np.allclose(found.suspicion, 1 - found.confidence, atol=0.05)


def test_a_task_whose_voters_are_all_banned_has_nothing_to_flag(duck_store):
    duck_store.import_(votes("a=xy b=xx"))
    duck_store.attach(feature_frame("ab", np.eye(2)))
    duck_store.run()
    duck_store.ban("1", "2")
    assert summaries(duck_store)["flag"]["open"] == 0
