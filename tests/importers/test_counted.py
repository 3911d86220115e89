"""Vote counts on their way into a store, and the limit on their total."""

import tracemalloc

import pyarrow as pa
import pytest

from labelstore import InputError
from labelstore.importers import counts
from tests.support.reading import write
from tests.support.stores import rows

WIDE = "item,cat,dog\n" + "".join(f"i{n},1000000,0\n" for n in range(1000))
LONG = "item,label,count\n" + "".join(f"i{n},cat,1000000\n" for n in range(1000))


@pytest.mark.parametrize(
    ("content", "format"), [(WIDE, "counts"), (LONG, None)], ids=["wide", "long"]
)
@pytest.mark.parametrize("options", [{}, {"dry_run": True}, {"skip_bad": True}], ids=str)
def test_a_billion_votes_are_refused(duck_store, tmp_path, content, format, options):
    with pytest.raises(InputError, match=r"votes.csv, line 152: .*150,000,000.*1,000,000,000"):
        duck_store.import_(write(tmp_path, content), format=format, **options)
    assert not duck_store.folder.exists()


def test_no_file_is_expanded_before_all_are_counted(duck_store, tmp_path):
    hundred_million = "".join(LONG.splitlines(keepends=True)[:101])
    files = [write(tmp_path, hundred_million, name) for name in ("a.csv", "b.csv")]
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"b.csv, line 52: .*100,000,000 of them in earlier"):
            duck_store.import_(*files)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_the_limit_spans_batches_and_may_be_reached(duck_store, monkeypatch):
    monkeypatch.setattr(counts, "MAX_TOTAL", 2_400_000)
    table = pa.table({"item": ["a"] * 1_200_001, "label": ["x"] * 1_200_001})
    table = table.append_column("count", pa.repeat(2, len(table)))
    with pytest.raises(InputError, match="row 1200001: "):
        duck_store.import_(table)
    monkeypatch.setattr(counts, "MAX_TOTAL", 4)
    assert duck_store.import_(table[:2])[0].n_added == 4


def test_counted_votes_are_stored_as_if_each_had_a_row(store, tmp_path):
    counted = write(tmp_path, "item,label,count\na,Cat,2\na,owl,0\nb,dog,1\nb,cat,3\n", "n.csv")
    store.import_(counted, classes=["cat", "dog"])
    stored = "SELECT raw, file_row, count(*) FROM _annotations GROUP BY 1, 2 ORDER BY 2"
    assert [(raw, n) for raw, _, n in rows(store, stored)] == [("Cat", 2), (None, 1), (None, 3)]
    spelt_out = write(tmp_path, "item,label\n" + "a,Cat\n" * 2 + "b,dog\n" + "b,cat\n" * 3)
    assert store.import_(spelt_out)[0].identical_to == 1
    more = write(tmp_path, "item,label,count\na,Cat,3\n", "more.csv")
    assert store.import_(more, rows="cumulative")[0].n_added == 1
