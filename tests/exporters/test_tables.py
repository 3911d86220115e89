"""Rows as CSV, JSON and Parquet, and the `sql` command that writes them."""

import csv
import io
import json
import os
import re
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelstore import InputError
from labelstore.exporters import tables
from labelstore.exporters.file_names import portable
from tests.support.exported import ODD
from tests.support.stores import command

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
texts = st.sampled_from(ODD) | st.text() | st.text("=+-@'\"\\,; \t\r\n1.aA/")
floats = st.floats(allow_nan=False, allow_infinity=False)
SCHEMA = pa.schema(
    [
        ('="text"', pa.string()),
        ("number", pa.float64()),
        ("nested", pa.list_(pa.struct([("label", pa.string()), ("on", pa.bool_())]))),
    ]
)
entries = st.none() | st.fixed_dictionaries({"label": st.none() | texts, "on": st.booleans()})
cells = [texts, floats, st.lists(entries, max_size=3)]
records = st.lists(
    st.fixed_dictionaries({n: st.none() | c for n, c in zip(SCHEMA.names, cells, strict=True)}),
    max_size=5,
)


def written(format, rows):
    table = pa.Table.from_pylist(rows, SCHEMA)
    guarded = tables.WRITERS[format](file := io.BytesIO(), [table[:0], table[:2], table[2:]])
    return file.getvalue(), guarded


@seeded
@given(records)
def test_json_and_parquet_are_exact(rows):
    assert json.loads(written("json", rows)[0]) == rows
    assert [json.loads(line) for line in written("jsonl", rows)[0].splitlines()] == rows
    assert pq.read_table(io.BytesIO(written("parquet", rows)[0])).to_pylist() == rows


@seeded
@given(records)
def test_csv_holds_no_formula_and_counts_what_it_changed(rows):
    data, guarded = written("csv", rows)
    header, *found = csv.reader(io.StringIO(data.decode(), newline=""))
    assert header[0] == '\'="text"'
    changed = 1
    for (text, number, nested), row in zip(found, rows, strict=True):
        original = row['="text"'] or ""
        assert text in (original, f"'{original}")
        assert not re.match(r"[=+\-@\t\r].", text, re.DOTALL) or float(text) is not None
        changed += text != original
        assert (float(number) if number else None) == row["number"]
        assert json.loads(nested or "null") == row["nested"]
    assert guarded == changed


@seeded
@given(st.lists(texts.filter(bool), unique=True, max_size=8))
def test_file_names_are_distinct_and_stay_in_their_folder(given_texts):
    given_texts = list({*given_texts, *(text.swapcase() for text in given_texts)})
    names = portable(given_texts)
    assert len({unicodedata.normalize("NFD", name).casefold() for name in names}) == len(names)
    for name in names:
        assert len(name.encode()) < 200
        assert not re.search(r'(?i)[/\\:*?"<>|\x00-\x1f]|^[.-]|[. ]$|^(con|nul)(\.|$)', name)


def test_a_suffix_gives_the_format(odd_store, tmp_path):
    query = """SELECT 'a' AS t, sum(1) AS n, CAST('nan' AS double) AS x, CAST(1 AS double) AS one,
        INTERVAL 90 SECOND AS took, TIMESTAMP '2020-01-02 03:04:05' AS at"""
    for name in ("a.JSON", "a.parquet"):
        assert odd_store("class").write_sql(query, tmp_path / "new" / name) == 1
    assert (tmp_path / "new" / "a.JSON").read_text() == (
        '[\n{"t":"a","n":1,"x":null,"one":1.0,"took":90.0,"at":"2020-01-02 03:04:05.000000"}\n]\n'
    )
    assert pq.read_table(tmp_path / "new" / "a.parquet")["took"].to_pylist() == [90]
    with pytest.raises(InputError, match="--format"):
        odd_store("class").write_sql(query, tmp_path / "a.txt")


@pytest.mark.parametrize("query", ["SELECT nothing", "SELECT 1 AS a, 2 AS a"])
def test_a_failed_query_leaves_the_old_file(odd_store, tmp_path, query):
    (tmp_path / "a.json").write_text("old")
    with pytest.raises(InputError):
        odd_store("class").write_sql(query, tmp_path / "a.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("format", ["table", "csv"])
def test_the_command_prints_text_as_text_and_loads_nothing_heavy(odd_store, format):
    query = "SELECT item, now() AS at FROM item_quality WHERE item IN ('[red]', '=1+1') ORDER BY 1"
    timing = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = command(odd_store("class"), "sql", query, "--format", format, env=timing)
    assert re.search(r"^'?=1\+1.*\n\[red]", done.stdout, re.MULTILINE)
    assert ("leading apostrophe: 1." in done.stderr) == (format == "csv")
    assert not re.search(r"\| +(pandas|torch|scipy|sklearn|numba)$", done.stderr, re.MULTILINE)
