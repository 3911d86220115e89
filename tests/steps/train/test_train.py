import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from pandas.testing import assert_frame_equal
from scipy.stats import entropy

from labelstore import InputError
from labelstore.steps.train import predictions
from tests.support.features import feature_frame
from tests.support.learning import crowd, features_of, filled, indexed, summaries
from tests.support.pictures import noise
from tests.support.postgres import one_back_end
from tests.support.stores import open_new, rows, view

ENSEMBLE = "SELECT * FROM predictions WHERE model = 'ensemble'"


def test_every_item_with_content_is_predicted_and_the_views_agree(store):
    votes, truth = crowd()
    store.import_(votes[votes["item"] < "i00000250"])
    store.attach(features_of(truth)[10:])
    store.gold(truth[:40].rename("label").rename_axis("item").reset_index())
    summary = summaries(store)["train"]

    found = indexed(store, ENSEMBLE)
    assert list(found.index) == list(truth.index[10:])
    assert found.out_of_fold.all()
    assert (found.label == truth[10:]).mean() > 0.9
    whole = store.sql("SELECT * FROM prediction_probabilities WHERE model = 'ensemble'")
    whole = whole.pivot(index="item", columns="label", values="probability")
    assert np.allclose(whole.sum(axis=1), 1)
    assert (whole.idxmax(axis=1) == found.label).all()
    assert np.allclose(entropy(whole, axis=1), found.entropy, atol=1e-5)

    metrics = store.sql("SELECT * FROM model_metrics WHERE class IS NULL AND model = 'ensemble'")
    metrics = metrics.set_index(["split", "reference", "metric"]).value
    test = indexed(store, "SELECT * FROM test").label
    test = test[test.index.isin(found.index)]
    right = found.label[test.index] == test
    assert summary["test"]["consensus"] == metrics["test", "consensus", "accuracy"] == right.mean()
    nda = store.sql("SELECT * FROM nda").pivot(index="item", columns="label", values="share")
    error = (whole - nda.fillna(0)).loc[test.index].abs().to_numpy().mean()
    assert metrics["test", "consensus", "mae"] == pytest.approx(error, abs=1e-5)
    assert metrics[:, "gold", "n_items"].sum() == 30

    of_ensemble = "WHERE model = 'ensemble' AND split = 'test'"
    for counted in [
        f"sum(n_right), sum(n_wrong) FROM accuracy_by_entropy {of_ensemble}",
        "sum(both_right + only_model_right), sum(both_wrong + only_other_right) "
        f"FROM model_agreement {of_ensemble} AND other_model = 'kld'",
        "sum(n_items) FILTER (WHERE is_right), sum(n_items) FILTER (WHERE NOT is_right) "
        f"FROM entropy_by_votes {of_ensemble}",
    ]:
        assert rows(store, f"SELECT {counted}") == [(sum(right), sum(~right))]
    by_class = store.sql(f"SELECT * FROM class_performance {of_ensemble}").set_index("class")
    recall = by_class[by_class.reference == "consensus"].recall
    assert recall.to_dict() == pytest.approx(right.groupby(test).mean().to_dict())
    assert rows(store, "SELECT count(*) FROM entropy_svm WHERE miss_recall BETWEEN 0 AND 1")[0][0]


@pytest.mark.parametrize(
    "settings",
    [{"labels": "assisted", "ensemble": "logistic"}, {"model": "tests.support.features:memoriser"}],
)
def test_random_labels_give_chance_accuracy_though_groups_share_label_and_content(
    duck_store, settings
):
    random = np.random.default_rng(0)
    group = np.arange(800) // 2
    items, label = pd.Series(range(800)).astype(str), random.integers(0, 2, 400)[group]
    duck_store.import_(pd.DataFrame({"item": items, "annotator": "a", "label": label}))
    features = random.standard_normal((400, 300), np.float32)[group]
    duck_store.attach(feature_frame(items, features).assign(group=group.astype(str)))
    duck_store.configure(split_ratios=(90, 0, 10), **settings)  # with no val, heads memorise
    duck_store.run()
    if "labels" in settings:
        duck_store.run("train", force=True)  # now that assisted labels exist
    accuracy = duck_store.sql(
        """SELECT model, avg(CAST(p.label = q.label AS integer)) AS accuracy
        FROM predictions p JOIN item_quality q USING (item) GROUP BY model"""
    )
    assert len(accuracy) >= 3
    assert accuracy.accuracy.between(0.4, 0.58).all(), accuracy


def test_no_model_that_scores_an_item_is_moved_by_its_label(tmp_path):
    votes, truth = crowd(skill=np.ones(12))
    votes = votes.drop(columns="annotator")
    found = []
    for label in ("c0000", "c0001"):
        store = open_new(tmp_path / label)
        store.import_(votes.assign(label=votes.label.mask(votes["item"] == truth.index[1], label)))
        store.attach(features_of(truth, apart=0.3))
        store.run("train")
        assert indexed(store, "SELECT * FROM item_quality").split.iloc[1] == "train"
        found.append(store.sql("SELECT * FROM prediction_probabilities ORDER BY ALL"))
    moved = (found[0].probability - found[1].probability).abs()
    own = found[0]["item"] == truth.index[1]
    assert moved[own & found[0].model.isin(["cxe", "kld"])].max() < 1e-5
    # The crowd's class shares and accuracy, which every vote informs, reach assisted labels.
    assisted = found[0].model == "assisted"
    assert moved[own & assisted].max() < moved[assisted].max() / 5


@one_back_end
def test_results_ignore_the_order_of_votes_and_content_and_the_back_end(store, tmp_path):
    votes, truth = crowd(100)
    other = open_new(tmp_path / "other")
    for each, step in ((store, 1), (other, -1)):
        each.import_(votes[::step])
        each.attach(features_of(truth)[::step])
        each.run()
    for name in ("predictions", "flags", "item_quality", "needs_votes"):
        assert_frame_equal(view(store, name), view(other, name), check_dtype=False)


def test_models_learn_only_what_the_filter_lets_into_train(duck_store):
    truth = filled(duck_store, skill=np.ones(12))
    misled = pd.Series([f"lone{n}" for n in range(600)])
    duck_store.import_(pd.DataFrame({"item": misled, "annotator": "x", "label": "c0000"}))
    copies = features_of(truth)[(truth == "c0001").to_numpy()].sample(600, replace=True)
    duck_store.attach(copies.assign(item=misled.to_numpy()))
    duck_store.configure(min_votes=2)
    duck_store.run("train")
    assert (indexed(duck_store, ENSEMBLE).label[misled] == "c0001").mean() > 0.9


@pytest.mark.parametrize("name", ["logistic", "small_network"])
def test_a_users_own_model_plugs_in_by_import_path(duck_store, name):
    truth = filled(duck_store)
    duck_store.configure(folds=2)
    duck_store.run("train", model=f"tests.support.features:{name}")
    assert (indexed(duck_store, ENSEMBLE).label == truth).mean() > 0.85


def test_resnet_trains_on_attached_images_with_both_losses(duck_store):
    votes, truth = crowd(40)
    duck_store.import_(votes)
    duck_store.attach(pd.DataFrame({"item": truth.index, "image": [*map(noise, range(40))]}))
    duck_store.configure(folds=2, epochs=1, model_size="tiny")
    duck_store.run("train", model="resnet")
    counts = rows(duck_store, "SELECT model, count(*) FROM predictions GROUP BY 1 ORDER BY 1")
    assert counts == [("cxe", 40), ("ensemble", 40), ("kld", 40)]


def test_a_failed_training_says_why_and_leaves_the_last_model(trained):
    before = view(trained, "predictions")
    for model, cause in [
        ("nowhere:model", "cannot be imported"),
        ("sklearn.svm:LinearSVC", "no predict_proba"),
        ("sklearn.naive_bayes:MultinomialNB", "Your model .* failed: Negative values"),
        ("math:pi", "neither"),
        ("resnet", "needs images"),
        ("forest", "not a model"),
    ]:
        with pytest.raises(InputError, match=cause):
            trained.run(model=model)
    with pytest.raises(InputError, match="device"):
        trained.run(model="auto", device="abacus", force=True)
    assert_frame_equal(view(trained, "predictions"), before)


@one_back_end
def test_a_clearly_worse_model_is_kept_but_not_promoted_and_old_ones_are_pruned(store):
    truth = filled(store, 200)
    store.configure(keep_models=1, split_ratios=(60, 30, 10))
    good = store.run("train")[-1]
    store.attach(features_of(truth, apart=0))
    worse = store.run("train")[-1]
    assert "not promoted" in worse.summary["message"]
    assert rows(store, "SELECT DISTINCT version FROM predictions") == [(good.id,)]
    kept = rows(store, "SELECT DISTINCT version FROM prediction_history ORDER BY 1")
    assert kept == [(good.id,), (worse.id,)]
    assert any("not promoted" in problem for problem in store.status()["problems"])

    store.configure(promote="always")
    last = store.run("train")[-1]
    assert rows(store, "SELECT DISTINCT version FROM prediction_history") == [(last.id,)]
    weights = list(store.folder.glob(".labelstore/models/*/*/kld-fold0.safetensors"))
    assert [path.parent.name for path in weights] == [str(last.id)]
    assert len(safetensors.numpy.load_file(weights[0])["bias"]) == 3


def test_only_stale_steps_run(trained):
    def ran():
        return [run.step for run in trained.run() if not run.reused]

    assert ran() == []
    trained.configure(min_suspicion=0.9)
    assert ran() == ["flag"]
    trained.detach("features")
    assert ran() == ["train", "flag"]
    assert not rows(trained, "SELECT * FROM predictions")
    assert trained.status()["problems"] == []
    trained.import_(pd.DataFrame({"item": ["new"], "annotator": "new", "label": "c0000"}))
    assert ran() == ["aggregate", "flag"]


def test_with_one_fold_predictions_on_train_are_marked_and_never_scored(trained):
    trained.configure(folds=1, promote="always")
    trained.run()
    found = trained.sql(
        "SELECT * FROM predictions JOIN item_quality USING (item) WHERE model = 'ensemble'"
    )
    assert (found.out_of_fold == (found.split != "train")).all()
    assert (found.unchecked_reason.isna() == found.out_of_fold).all()
    assert not rows(trained, "SELECT * FROM model_metrics WHERE split = 'train'")


def test_a_large_task_stores_only_the_likeliest_classes_and_rules_out_no_other(
    duck_store, monkeypatch
):
    votes, truth = crowd(400, classes=12, skill=(0.6, 0.9))
    duck_store.import_(votes)
    duck_store.attach(features_of(truth, apart=0.5))
    duck_store.configure(head_items=200)
    duck_store.run()
    whole = indexed(duck_store, "SELECT * FROM item_quality")
    monkeypatch.setattr(predictions, "MOST_PROBABILITIES", 1000)
    duck_store.run("train", "flag", force=True)
    stored = "SELECT count(*) AS n FROM prediction_probabilities GROUP BY item, model"
    assert rows(duck_store, f"SELECT DISTINCT n FROM ({stored})") == [(5,)]
    cut = indexed(duck_store, "SELECT * FROM item_quality")
    assert (cut.assisted_label == truth).mean() > (cut.label == truth).mean()
    assert (cut.suspicion - whole.suspicion).abs().mean() < 0.015


def test_near_duplicates_across_splits_are_reported(duck_store):
    votes, truth = crowd(100)
    features = features_of(truth).assign(split=["train"] * 80 + ["val", "test"] * 10)
    features.iloc[99, :12] = features.iloc[0, :12] + 0.001
    duck_store.import_(votes)
    duck_store.attach(features)
    assert summaries(duck_store, "train")["train"]["near_duplicates"] == 1
    found = rows(duck_store, "SELECT item, split, other_item, other_split FROM near_duplicates")
    assert found == [(truth.index[99], "test", truth.index[0], "train")]


@pytest.mark.parametrize("labels", ["x", "xy", "xyzxyzxy"])
def test_the_smallest_tasks_run(duck_store, labels):
    items = [f"item{n}" for n in range(len(labels))]
    duck_store.import_(pd.DataFrame({"item": items, "label": list(labels)}))
    duck_store.attach(feature_frame(items, np.arange(len(items), dtype=float)[:, None]))
    duck_store.run()
    # Nothing checks these lone votes, so nothing says how far to trust them.
    counts = "count(assisted_label), count(confidence), count(suspicion)"
    assert rows(duck_store, f"SELECT {counts} FROM item_quality") == [(len(items), 0, 0)]
