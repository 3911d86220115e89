from concurrent.futures import ThreadPoolExecutor

import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from labelstore import InputError
from labelstore.cli.program import commands
from labelstore.steps.aggregate import splitting
from tests.support.learning import filled
from tests.support.postgres import one_back_end
from tests.support.stores import rows, view, votes


def invoke(store, *arguments):
    result = CliRunner().invoke(commands(), ["--store", str(store.folder), *arguments])
    if result.exception:
        raise result.exception
    return result.stdout


@one_back_end
def test_each_threshold_is_set_beside_a_random_subset_and_nothing_else_changes(store):
    filled(store, 200)
    store.run("aggregate")
    before = [view(store, name) for name in ("train", "splits")]
    found = store.compare(labels=["nda"], min_agreement=[0.9], splits=["hash-seed1"], seeds=2)

    found = found.query("split == 'test' and metric == 'accuracy'").set_index("alternative")
    [(n_train, n_agreed)] = rows(
        store, "SELECT count(*), count(*) FILTER (WHERE agreement >= 0.9) FROM train"
    )
    assert found.n_train[:4].to_dict() == {
        "labels nda": n_train,
        "any agreement": n_train,
        "agreement 0.9": n_agreed,
        "random, as many as 0.9": n_agreed,
    }
    assert found.n_train["split hash-seed1"] != n_train
    assert (found.n_seeds == 2).all()
    assert (found["mean"] > 0.5).all()
    assert rows(store, "SELECT count(DISTINCT alternative) FROM comparisons") == [(5,)]
    assert_frame_equal(view(store, "train"), before[0])
    assert_frame_equal(view(store, "splits"), before[1])
    assert not rows(store, "SELECT * FROM predictions")


def test_other_splits_are_dealt_outside_any_transaction_and_each_keeps_its_own(
    trained, monkeypatch
):
    def assign(*given):
        decision = ThreadPoolExecutor().submit(trained.decide, "i00000000", accept=True)
        decision.result(timeout=30)  # it would wait for a transaction of the comparison
        return deal(*given)

    deal = splitting.assign
    with monkeypatch.context() as patch:
        patch.setattr(splitting, "assign", assign)
        found = trained.compare(splits=["hash-seed1", "hash", "hash-seed2"], seeds=1)
    for seed, n_train in zip([1, 0, 2], found.groupby("position").n_train.first(), strict=True):
        trained.configure(split_seed=seed)
        trained.run("aggregate")
        assert rows(trained, "SELECT count(*) FROM train") == [(n_train,)]


def test_the_command_tabulates_the_usual_label_choices(trained):
    lines = invoke(trained, "compare").splitlines()
    assert "test accuracy" in lines[0]
    assert [line.split()[1] for line in lines[2:]] == ["consensus", "nda", "votes", "assisted"]
    assert all("±" in line for line in lines[2:])


def test_a_threshold_that_leaves_nothing_keeps_its_row(duck_store):
    filled(duck_store, 100, per_item=1)
    lines = invoke(duck_store, "compare", "--min-agreement", "0.5").splitlines()
    assert lines[3].split() == ["agreement", "0.5", "0"]


def test_what_cannot_be_compared_is_refused_with_its_cause(duck_store):
    duck_store.import_(votes("a=xy b=xx"))
    for arguments, cause in [
        ("--labels rover", "Choose one of"),
        ("--min-agreement high", "numbers from 0 to 1"),
        ("--min-agreement 80", "numbers from 0 to 1"),
        ("--split agreement", "Choose one of"),
        ("--labels nda", "Nothing can be compared"),
    ]:
        with pytest.raises(InputError, match=cause):
            invoke(duck_store, "compare", *arguments.split())


def test_the_demo_shows_its_gains_and_can_be_run_again(duck_store):
    output = invoke(duck_store, "demo")
    shares = [float(word[:-1]) for word in output.split() if word.endswith("%")]
    assert len(shares) == 4
    assert shares == sorted(shares)
    assert "simulated" in output
    assert output.count(f"--store {duck_store.folder}") == 3
    assert "train: up to date" in invoke(duck_store, "demo")


def test_the_demo_adds_nothing_to_a_store_of_real_votes(duck_store):
    duck_store.import_(votes("a=xy"), task="digits")
    with pytest.raises(InputError, match="votes of yours"):
        invoke(duck_store, "demo")
    assert rows(duck_store, "SELECT count(*) FROM annotations") == [(2,)]
