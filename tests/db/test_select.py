"""A session runs a SQLAlchemy select() as it runs a text."""

import subprocess
import sys

import pytest
import sqlalchemy as sa

from labelstore.db.schema.records import items
from tests.support.stores import votes

AWKWARD = "it's :name_1 %s %(name_1)s __[POSTCOMPILE_x]"


def test_a_select_binds_texts_and_lists(store):
    store.import_(votes("a=x b=x c=x").replace("c", AWKWARD))
    name, number = items.c.name, items.c.item_id
    with store._workspace.db.read() as session:
        for condition, expected in [
            (name == AWKWARD, {AWKWARD}),
            (name.contains("%s", autoescape=True), {AWKWARD}),
            (name.in_(["a", AWKWARD]) & number.in_([0, 1, 2]), {"a", AWKWARD}),
            (name.not_in(["a"]) & (number % 1 == 0), {"b", AWKWARD}),
            (name.in_([]), set()),
            (number.not_in([]) & name.in_(["b", AWKWARD]), {"b", AWKWARD}),
        ]:
            query = sa.select(name).where(condition).limit(5)
            session.stage_query("_picked", query)
            assert {row["name"] for row in session.dicts(query)} == expected
            assert set(session.arrow(query)["name"].to_pylist()) == expected
            assert {row.name for row in session.rows("SELECT name FROM _picked")} == expected


@pytest.mark.parametrize("new_store", ["duckdb"], indirect=True)
def test_a_select_with_texts_loads_no_pandas(store):
    store.import_(votes("a=x"))
    program = """if True:
        import sys, labelstore, sqlalchemy as sa
        from labelstore.db.schema.records import items
        with labelstore.open(sys.argv[1])._workspace.db.read() as session:
            assert session.one(sa.select(items.c.name).where(items.c.name.in_(["a"]))) == "a"
        assert "pandas" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program, store.folder], check=True)
