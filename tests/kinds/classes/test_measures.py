"""Agreement statistics for classes, against hand-worked cases and independent libraries."""

from dataclasses import replace

import krippendorff
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import entropy
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import fleiss_kappa
from statsmodels.stats.proportion import proportion_confint

from labelstore.kinds.classes.measures import measure
from labelstore.measures import pairs
from labelstore.records import NONE, MethodOptions
from tests.support.crowds import anonymous, nothing_known, read_crowd, simulate, spelled
from tests.support.data import real_data

NULL = np.nan


def measured(votes, gold=None):
    return measure(votes, votes, nothing_known(votes) if gold is None else gold, MethodOptions())


def table(votes, name, gold=None):
    return measured(votes, gold).tables[name].to_pandas()


def task(votes):
    return table(votes, "task_stats").iloc[0]


def counts(votes):
    dense = np.zeros((votes.n_items, votes.n_classes))
    np.add.at(dense, (votes.item, votes.label), 1)
    return dense


def ragged(**shape):
    votes, _ = simulate(**shape)
    return votes.select(np.random.default_rng(0).random(len(votes)) < 0.55)


@pytest.mark.parametrize(
    ("given", "expected", "reason"),
    [
        ("a=xx b=xx", {"raw_agreement": 1, "alpha": NULL, "fleiss_kappa": NULL}, "only one value"),
        ("a=xx b=xx c=xx d=xy", {"alpha": 0, "raw_agreement": 0.75, "gwet_ac1": 0.68}, None),
        ("a=xy b=yz c=zx", {"alpha": -0.25}, None),
        ("a=x- b=-x", {"alpha": NULL, "raw_agreement": NULL, "gwet_ac1": NULL}, "no comparable"),
        ("a=xxx b=yy- c=xy-", {"alpha": 0.5, "raw_agreement": 2 / 3}, None),
        ("a=xy", {"alpha": 0, "alpha_low": NULL}, "only one item"),
    ],
)
def test_coefficients_of_small_cases(given, expected, reason):
    found = task(spelled(given))
    assert found[list(expected)].to_dict() == pytest.approx(expected, nan_ok=True)
    assert reason in found.undefined_reason if reason else pd.isna(found.undefined_reason)


def test_alpha_uses_a_declared_order():
    found = task(spelled("a=11 b=23 c=33 d=32", ordered=True))
    alphas = found[["alpha_nominal", "alpha_ordinal", "alpha_interval", "alpha"]].tolist()
    assert alphas == pytest.approx([0.3, 0.5625, 0.6818, 0.5625], abs=1e-4)


def test_interval_alpha_uses_the_names_when_they_are_numbers():
    votes = spelled("a=11 b=29 c=99 d=12", ordered=True)
    expected = krippendorff.alpha(value_counts=counts(votes), value_domain=[1, 2, 9])
    assert task(votes).alpha_interval == pytest.approx(expected)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
@pytest.mark.parametrize("seed", range(3))
def test_alpha_equals_the_krippendorff_package(level, seed):
    votes = ragged(items=80, classes=6, skew=1, seed=seed)
    votes = replace(votes, labels=replace(votes.labels, ordered=True))
    expected = krippendorff.alpha(value_counts=counts(votes), level_of_measurement=level)
    assert task(votes)[f"alpha_{level}"] == pytest.approx(expected)


def test_fleiss_kappa_equals_statsmodels():
    votes, _ = simulate(items=100, skew=1)
    assert task(votes).fleiss_kappa == pytest.approx(fleiss_kappa(counts(votes)))


@pytest.mark.parametrize("items", [100, 2000, 60_000])
def test_the_interval_of_alpha_is_as_wide_as_alpha_varies(items):
    def crowd(items, seed):
        return simulate(items, skill=(0.6, 0.6), per_item=3, skew=1.5, seed=seed)[0]

    spread = np.std([task(crowd(100, seed)).alpha for seed in range(40)]) * (100 / items) ** 0.5
    found = task(crowd(items, 0))
    assert found.alpha_low < found.alpha < found.alpha_high
    assert found.alpha_high - found.alpha_low == pytest.approx(3.92 * spread, rel=0.3)


def check_items(votes):
    found, dense = measured(votes), counts(votes)
    size, nda = dense.sum(axis=1), found.tables["nda_counts"].to_pandas()
    assert len(nda) == np.count_nonzero(dense)
    assert (dense[nda["item"], nda.label] == nda.votes).all()
    assert_allclose(found.entropy[size > 0], entropy(dense[size > 0], axis=1), atol=1e-12)
    assert_allclose(found.agreement[size > 1], dense.max(axis=1)[size > 1] / size[size > 1])
    assert np.isnan(found.entropy[size == 0]).all() and np.isnan(found.agreement[size < 2]).all()


def test_nda_entropy_and_agreement_equal_a_dense_computation():
    check_items(ragged(items=300))


def test_nda_entropy_and_agreement_of_half_a_million_anonymous_votes():
    check_items(read_crowd(real_data("classes", "cifar10h"))[0])


def test_machine_votes_count_only_in_agreement_all():
    everyone = spelled("a=xxy b=x-x")
    people = everyone.select(everyone.annotator < 2)
    found = measure(people, everyone, nothing_known(people), MethodOptions())
    assert_allclose(found.agreement, [1, NULL])
    assert_allclose(found.agreement_all, [2 / 3, 1])


def test_an_annotator_is_scored_against_the_others_only():
    found = table(spelled("a=xx- b=--y"), "annotator_stats")
    assert_allclose(found.agreement, [1, 1, NULL])
    assert found.loc[2, ["agreement_low", "spam_score", "gold_accuracy"]].isna().all()

    gold = np.array([1, 1, NONE], np.int32)
    found = table(spelled("a=xxy b=yy- c=xy-"), "annotator_stats", gold)
    assert_allclose(found.agreement, [0.5, 0.5, 0])
    assert_allclose(found.gold_accuracy, [0.5, 0.5, 1])
    assert found.gold_votes.tolist() == [2, 2, 1]
    low, high = proportion_confint(1.5, 3, method="wilson")
    assert found.loc[0, ["agreement_low", "agreement_high"]].tolist() == pytest.approx([low, high])


@pytest.mark.parametrize("shape", [{}, {"classes": 2}, {"classes": 2, "skew": 3}], ids=str)
def test_random_constant_and_adversarial_spammers_rank_worst(shape):
    votes, truth = simulate(items=2000, annotators=30, skill=(0.5, 0.9), **shape)
    planted = [
        np.random.default_rng(0).integers(votes.n_classes, size=len(votes)),
        0,  # the commonest class, which raw agreement rewards
        (truth[votes.item] + 1) % votes.n_classes,
    ]
    label = np.select([votes.annotator == a for a in range(3)], planted, votes.label)
    found = table(replace(votes, label=label.astype(np.int32)), "annotator_stats")
    assert found.spam_score[:3].min() > max(0.7, found.spam_score[3:].max())
    if "skew" not in shape:  # where one class is nearly all, nobody can give it much too often
        assert found.favoured_label[1] == 0 and found.favour_ratio[1] > 1.5
        assert (found.favoured_label[3:] == NONE).all()


def test_confusions_leave_the_annotators_own_vote_out():
    found = table(spelled("a=xxxy b=xy-- c=x--- d=xx--"), "confusion_counts")
    assert_allclose(
        found.to_numpy(),
        [
            (0, 0, 0, 2, 1),
            (0, 1, 0, 1, 1),
            (1, 0, 0, 2, 2 / 3),
            (1, 0, 1, 1, 1 / 3),
            (2, 0, 0, 1, 1),
            (3, 0, 1, 1, 1),
        ],
    )


def test_a_classs_agreement_is_how_often_its_votes_are_seconded():
    found = table(spelled("a=xxy b=xx- c=z--", "xyzw"), "class_stats")
    assert found.n_votes.tolist() == [4, 1, 1, 0]
    assert_allclose(found.agreement, [0.75, 0, NULL, NULL])


def test_pair_kappas_equal_scikit_learns():
    votes, _ = simulate(items=120, annotators=8, per_item=3, skew=1)
    wide = pd.Series(votes.label, [votes.item, votes.annotator]).unstack()
    overlap = np.triu(wide.notna().T.to_numpy(int) @ wide.notna().to_numpy(int), 1)
    found = table(votes, "pair_stats")
    assert 0 < len(found) == (overlap >= pairs.MIN_SHARED_ITEMS).sum() < 28
    for row in found.itertuples():
        both = wide[[row.annotator, row.other_annotator]].dropna().to_numpy().T
        assert row.n_items == both.shape[1]
        assert row.kappa == pytest.approx(cohen_kappa_score(*both))


def test_pairs_are_bounded_when_everyone_overlaps():
    found = table(simulate(items=12, annotators=1500, per_item=1500)[0], "pair_stats")
    assert len(found) == pairs.MAX_ANNOTATORS * (pairs.MAX_ANNOTATORS - 1) // 2


@pytest.mark.filterwarnings("error")
def test_anonymous_and_absent_votes_leave_annotator_tables_empty():
    votes = anonymous(spelled("a=xxy b=yy"))
    for some in (votes, votes.select(votes.item < 0)):
        tables = measured(some).tables
        assert not any(
            len(tables[n]) for n in ("annotator_stats", "confusion_counts", "pair_stats")
        )
        assert task(some).n_votes == len(some)
