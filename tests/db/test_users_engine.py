"""SQLAlchemy for users: `store.engine()`, and a select() in `store.sql`."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from labelstore import InputError
from tests.support.stores import votes

AWKWARD = "50% o'clock :x __[POSTCOMPILE_x] $1"


@pytest.fixture
def labelled(store):
    store.import_(votes("a=xx b=yyx c=zz").replace({"label": {"z": AWKWARD}}))
    store.run("aggregate")
    return store


def test_a_reflected_view_is_queried_alike_by_pandas_and_by_the_store(labelled):
    engine = labelled.engine()
    assert {"item_quality", "votes"} <= set(sa.inspect(engine).get_view_names())
    quality = sa.Table("item_quality", sa.MetaData(), autoload_with=engine)
    assert isinstance(quality.c.confidence.type, sa.Float)
    query = (
        sa.select(quality.c.item, quality.c.n_votes % 2)
        .where(quality.c.label.in_(["y", AWKWARD]), quality.c.agreement > 0.1)
        .order_by(quality.c.item)
        .limit(5)
    )
    for frame in (pd.read_sql(query, engine), labelled.sql(query)):
        assert frame.to_numpy().tolist() == [["b", 1], ["c", 0]]
    assert len(labelled.sql(sa.select(quality).where(quality.c.n_votes > np.int64(2)))) == 1
    text = sa.text("SELECT item FROM votes WHERE label LIKE '50%' AND annotator = :who")
    assert labelled.sql(text.bindparams(who="1"))["item"].tolist() == ["c"]
    assert len(labelled.sql(sa.text("SELECT 1 FROM votes WHERE label LIKE '50%'"))) == 2


def test_a_new_connection_sees_decisions_and_settings(labelled):
    engine = labelled.engine()
    assert len(pd.read_sql("SELECT * FROM left_out", engine)) == 0
    labelled.decide("a", remove=True)
    with (labelled.folder / "labelstore.toml").open("a") as settings:
        settings.write("min_votes = 3\n")
    assert sorted(pd.read_sql("SELECT item FROM left_out", engine)["item"]) == ["a", "c"]


def test_neither_can_write(labelled):
    with pytest.raises(sa.exc.DBAPIError, match="read-only"), labelled.engine().begin() as client:
        client.execute(sa.text("DELETE FROM _annotations"))
    with pytest.raises(InputError, match="read-only"):
        labelled.sql(sa.delete(sa.table("_annotations")))
    assert len(labelled.sql("SELECT * FROM votes")) == 7
