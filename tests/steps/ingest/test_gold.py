"""Known answers stand for as long as any batch that gave them does."""

import pandas as pd
import pytest

from tests.support.invoking import invoke
from tests.support.stores import rows, votes


def answers(spelling):
    """ "a=x b=y" as a table of gold."""
    return pd.DataFrame([part.split("=") for part in spelling.split()], columns=["item", "gold"])


def export(store, n_items, spelling):
    """Import the first items of a growing export, which has a column of gold."""
    given = votes(" ".join(f"{item}=xy" for item in "abcd"[:n_items]))
    return store.import_(given.merge(answers(spelling), how="left"))[0]


def gold(store):
    return " ".join(map("=".join, rows(store, "SELECT item, label FROM gold ORDER BY item")))


@pytest.mark.parametrize(("later", "n_new"), [("a=x c=y", 1), ("a=x", 0)])
@pytest.mark.parametrize("with_votes", [False, True])
def test_undoing_a_batch_keeps_an_answer_that_a_later_file_also_gave(
    store, later, n_new, with_votes
):
    store.import_(votes("a=xy b=xy c=xy"))
    first = store.gold(answers("a=x b=y"))
    second = export(store, 3, later) if with_votes else store.gold(answers(later))
    assert second.n_gold == n_new
    store.undo_import(first.batch)
    assert gold(store) == later
    store.undo_import(second.batch)
    assert gold(store) == ""


def test_a_repeated_answer_ranks_where_it_was_first_given(store):
    store.import_(votes("a=xyz"))
    store.gold(answers("a=z"))
    first = export(store, 2, "a=x")
    correction = store.gold(answers("a=y"))
    export(store, 3, "a=x")
    assert gold(store) == "a=y"
    store.undo_import(first.batch)
    assert gold(store) == "a=y"
    store.undo_import(correction.batch)
    assert gold(store) == "a=x"


def test_an_identical_file_adds_nothing_unless_its_answers_were_replaced(duck_store, tmp_path):
    store = duck_store
    with_votes, alone = export(store, 2, "a=x"), store.gold(answers("a=x b=y"))
    for first, again in [
        (with_votes, export(store, 2, "a=x")),
        (alone, store.gold(answers("b=y a=x"))),
    ]:
        assert (again.batch, again.identical_to) == (None, first.batch)
    store.gold(answers("b=x"))
    assert store.gold(answers("a=x b=y")).n_gold == 1
    answers("b=y").to_csv(tmp_path / "few.csv", index=False)
    assert "only gold that the store had" in invoke(store, "gold", tmp_path / "few.csv").output
