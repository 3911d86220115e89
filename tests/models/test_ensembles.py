import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from labelstore.kernels.hashing import mix
from labelstore.models.answers import softmax
from labelstore.models.base import Examples, Setup
from labelstore.models.crossfit import Folds
from labelstore.models.ensembles import combine
from labelstore.records import NONE

KEYS = mix(np.arange(1, 1501, dtype=np.uint64))
TRAIN, VAL = np.arange(1000), np.arange(1000, 1500)
FOLDS = Folds.of(KEYS, TRAIN, 5)


def outputs(truth, skill, seed):
    noise = np.random.default_rng(seed).standard_normal((len(truth), truth.max() + 1))
    return softmax(np.float32(skill * np.eye(truth.max() + 1)[truth] + noise))


def combined(method, members, truth):
    targets = np.eye(truth.max() + 1, dtype=np.float32)[truth]
    train, val = (Examples(rows, targets[rows], np.ones(len(rows))) for rows in (TRAIN, VAL))
    return combine(method, members, FOLDS, train, val, Setup("cpu"))


def test_a_group_is_scored_by_the_one_model_that_learnt_from_none_of_it():
    groups = KEYS[np.arange(1500) // 3]
    taught = np.arange(0, 900, 3)
    folds = Folds.of(groups, taught, 5)
    examples = Examples(taught, np.ones((300, 1)), np.ones(300))
    specs = folds.specs("model", examples, examples)
    for spec in specs:
        assert not np.isin(groups[spec.predict], groups[spec.train.rows]).any()
    scored = np.bincount(np.concatenate([spec.predict for spec in specs]))
    assert_array_equal(scored, np.where(np.arange(1500) < 900, 1, 5))


def test_an_item_keeps_its_fold_as_others_arrive():
    assert_array_equal(Folds.of(KEYS[:200], TRAIN[:200], 5).fold, FOLDS.fold[:200])


def test_a_single_group_cannot_be_cross_fitted_and_says_so():
    folds = Folds.of(KEYS[[0, 0, 0, 1]], np.arange(2), 5)
    assert folds.out_of_fold.tolist() == [False, False, False, True]


def test_the_knn_stack_is_scikit_learns_on_the_other_folds():
    truth = np.arange(1500) % 3
    members = [outputs(truth, 1.5, seed) for seed in range(2)]
    _, stacked = combined("knn", members, truth)
    points, others = np.hstack(members), (FOLDS.fold != 2) & (FOLDS.fold != NONE)
    oracle = KNeighborsClassifier(50).fit(points[others], truth[others])
    assert_allclose(
        stacked[FOLDS.fold == 2], oracle.predict_proba(points[FOLDS.fold == 2]), 0, 1e-6
    )


def test_auto_keeps_the_mean_of_equals_and_stacks_when_a_member_misleads():
    truth = np.arange(1500) % 3
    good = [outputs(truth, 2, seed) for seed in range(2)]
    assert combined("auto", [good[1], good[1]], truth)[0] == "mean"
    method, probabilities = combined("auto", [good[0], outputs((truth + 1) % 3, 3, 2)], truth)
    assert method != "mean"
    assert (probabilities.argmax(axis=1) == truth).mean() > 0.9


def test_auto_never_wipes_out_a_rare_class_though_knn_would():
    truth = np.arange(1500) % 2
    truth[:12] = 2
    misleading = outputs(np.where(truth == 2, 2, 1 - truth), 4, 1)
    members = [outputs(truth, 4, 0), misleading]
    assert not (combined("knn", members, truth)[1].argmax(axis=1) == 2).any()
    assert (combined("auto", members, truth)[1].argmax(axis=1)[:12] == 2).sum() >= 6
