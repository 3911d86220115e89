"""Files as people save them read as clean ones do, or stop with the cause and its line."""

import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from labelstore import importers
from labelstore.errors import InputError
from labelstore.importers.tables import text, workbook
from labelstore.protocols.kind import AnswerForm
from tests.support.reading import read, votes, write

CLEAN = 'item,annotator,label\n007,ana,"a, b"\n1.10,ben,NA\nno,cy,C#\n'
VOTES = [("007", "ana", "a, b"), ("1.10", "ben", "NA"), ("no", "cy", "C#")]
HEADER = ["item", "annotator", "label"]


def write_sheets(path, **sheets):
    with xlsxwriter.Workbook(
        path, {"strings_to_formulas": False, "strings_to_urls": False}
    ) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.fixture
def tiny_pieces(monkeypatch):
    """Every record then straddles the pieces in which a file is read."""
    monkeypatch.setattr(text, "_FIRST_PIECE", 64)
    monkeypatch.setattr(text, "_PIECE", 7)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\n \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("NA\n", "NA,,\n"),
        "Votes of May,,\n\n" + CLEAN,
        "Exported:,2024-05-01\nUser:,ana\n" + CLEAN,
        "sep=,\n" + CLEAN,
        CLEAN.replace("item,annotator,label", "Item ID ,WORKER,Answer"),
        CLEAN.replace("1.10", "\ufeffitem,annotator,label\n1.10"),
        "item;annotator;label\n007;ana;a, b\n1.10;ben;NA\nno;cy;C#\n",
        "item\tannotator\tlabel\n007\tana\ta, b\n1.10\tben\tNA\nno\tcy\tC#\n",
        'item, annotator, label\n007,ana, "a, b"\n1.10,ben,NA\nno,cy,C#\n',
        gzip.compress(CLEAN.encode()),
    ],
    ids=range(18),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, content):
    assert votes(write(tmp_path, content, "x[1] é.TXT")) == VOTES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_another_encoding_is_never_guessed_and_reads_once_named(tmp_path, encoding):
    path = write(tmp_path, CLEAN.replace("NA", "é").encode(encoding))
    with pytest.raises(InputError, match=r"line \d: .*--encoding"):
        votes(path)
    assert votes(path, encoding=encoding)[1] == ("1.10", "ben", "é")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,ana", "2 cells where the header has 3"),
        ("x,ana,a,b", "4 cells where the header has 3"),
        ('x,ana,"cat', "a quote opens a cell"),
        ('x,ana,"big" cat', "a quote opens a cell"),
        ('x,"ana,cat\ny,ben",dog', "runs over several rows"),
        (" ,ana,cat", "the item is blank"),
        ("x,ana,c\0t", "NUL"),
        ("x,ana," + "é" * 10_001, "the limit is 10,000"),
    ],
    ids=range(8),
)
def test_a_bad_row_is_named_by_its_line_or_set_aside(tmp_path, tiny_pieces, row, cause):
    path = write(tmp_path, f'item,annotator,label\n\na,ana,"two\nlines"\n{row}\nz,cy,cat\n')
    with pytest.raises(InputError, match=f"votes.csv, line 5: .*{cause}"):
        votes(path)
    reading, rows = read(path, skip_bad=True)
    assert [row["item"] for row in rows] == ["a", "z"]
    assert len(reading.set_aside) == 1
    assert "line 5" in reading.set_aside[0]


def test_a_bad_byte_far_down_is_named_by_its_line(tmp_path, tiny_pieces):
    path = write(tmp_path, (CLEAN + "x,ana,cat\n" * 50).encode() + b"y,ana,\xe9\n")
    with pytest.raises(InputError, match="line 55: this is not UTF-8"):
        votes(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (b"[]", "no records"),
        (b"item,annotator,label\n", "no rows"),
        (b"item,annotator\na,b\n", "no label column among 'item', 'annotator'"),
        (b"item,user,worker,label\na,b,c,d\n", "any of the columns 'user', 'worker'"),
        (b"item,annotator,label,label\na,b,c,d\n", "Name one with --label"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (b'{"item": ["a"], "label": "x"}', "'item' holds lists"),
        (b"PAR1\x15 and no more", "cut short"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (b'[{"item": "a", "label": "x"}, {"item": "b", "lab', "record 2: .*cut short"),
        (b'[{"item": "a", "label": "x"}', "cut short"),
        (b'{"item": "a", "label": ' + b"[" * 100_000 + b"\n", "line 1: .*levels deep"),
        (b'{"item": "a", "label": "x"}\n\n{"item": "b", "label": "\\ud83d"}\n', "line 3: .*half"),
        (b'{"item": "a", "label": "x"}\n{"item": "b",\n{"item": "c"}\n', "line 2: .*not valid"),
    ],
    ids=range(16),
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        votes(write(tmp_path, content))


def test_annotators_that_begin_far_down_a_json_file_are_not_dropped(tmp_path):
    records = [{"item": "a", "label": "x"}] * 1500 + [{"item": "a", "label": "x", "worker": "w"}]
    with pytest.raises(InputError, match="line 1501: the key 'worker'"):
        votes(write(tmp_path, records, "votes.jsonl"))


def test_typed_numbers_become_what_a_person_typed(tmp_path):
    frame = pd.DataFrame({"item": [7.0, 1e15, 2.5], "user": [1, "2a", None], "label": [0, 1, None]})
    expected = [("7", "1", "0"), ("1000000000000000", "2a", "1")]
    assert votes(frame) == votes(frame.set_index("item")) == expected
    frame.assign(user=pd.Categorical(["1", "2a", None])).to_parquet(tmp_path / "votes.parquet")
    assert votes(tmp_path / "votes.parquet") == expected
    assert votes(write(tmp_path, frame.to_json(orient="records", lines=True))) == expected
    rows = [HEADER, [7, 1, 0], [1e15, "2a", 1]]
    assert votes(write_sheets(tmp_path / "votes.xlsx", votes=rows)) == expected


def test_the_one_sheet_with_a_table_is_found_and_several_are_asked_about(tmp_path):
    table = [[], ["", "A title"], [], ["", *HEADER], ["", "a", "ana", "x"], ["", "", "ben", "y"]]
    path = write_sheets(tmp_path / "one.xlsx", notes=[["Read me"]], votes=table)
    with pytest.raises(InputError, match="sheet 'votes', row 6: the item is blank"):
        votes(path)
    path = write_sheets(tmp_path / "two.xlsx", may=table[:-1], june=table)
    with pytest.raises(InputError, match="'may', 'june' all hold a table"):
        votes(path)
    assert votes(path, sheet="may") == [("a", "ana", "x")]


def test_a_table_keeps_its_types_and_finds_columns_by_synonym(tmp_path):
    columns = {"Image ID": ["a"], "image": [b"\xff"], "f0": pa.array([0.5], pa.float32())}
    pq.write_table(pa.table(columns), tmp_path / "content.parquet")
    table = importers.read_table(tmp_path / "content.parquet")
    assert (table.find("item"), table.find("group")) == ("Image ID", None)
    (batch,) = table.batches(["image", "f0"])
    assert batch.to_pylist() == [{importers.ROW: 1, "image": b"\xff", "f0": 0.5}]


def test_a_matrix_of_objects_is_never_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([[{}]]))
    with pytest.raises(InputError, match="not a matrix of numbers"):
        votes(tmp_path / "objects.npy")


ODD = st.text(st.sampled_from("ab \t\n\"',;|\\=[]{}#é😀\u2028\x85"), min_size=1, max_size=8)
ODD = (ODD | st.sampled_from(["=1+1", "../x", "CON", "[red]", "NULL", "1e3", "label"])).filter(
    str.strip
)


@settings(
    max_examples=25,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(labels=st.lists(ODD, min_size=1, max_size=12))
def test_odd_text_comes_through_every_format_unchanged(tmp_path, tiny_pieces, labels):
    rows = [(f"i{number}", "ana", label) for number, label in enumerate(labels)]
    records = [dict(zip(HEADER, row, strict=True)) for row in rows]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "votes.parquet")
    sources = [
        write(tmp_path, records, "votes.jsonl"),
        write(tmp_path, json.dumps(records, indent=1, ensure_ascii=False), "votes.json"),
        write_sheets(tmp_path / "votes.xlsx", votes=[HEADER, *rows]),
        tmp_path / "votes.parquet",
        pd.DataFrame(records),
    ]
    for number, separator in enumerate(",;\t|"):
        content = io.StringIO()
        csv.writer(content, delimiter=separator).writerows([HEADER, *rows])
        sources.append(write(tmp_path, content.getvalue(), f"{number}.csv"))
    for source in sources:
        assert votes(source, form=AnswerForm.FREE_TEXT) == rows


@pytest.mark.parametrize(
    ("line", "read_as"),
    [
        ('{"item": "2020-01-01", "label": 7}', ("2020-01-01", None, "7")),
        ('{"item": 1.10, "label": 7.0}', ("1.1", None, "7")),
        ('{"item": "b", "label": 100000000000000000001}', ("b", None, "100000000000000000001")),
        ('{"item": "b", "label": "x", "meta": {"new": []}}', ("b", None, "x")),
        ('{"item": "\\udc00", "label": 1}', None),
        ("null", None),
    ],
)
def test_a_json_line_unlike_the_first_thousand_is_read_for_what_it_is(tmp_path, line, read_as):
    usual = '{"item": "a", "label": 1, "meta": {"seconds": 2.5}}\n' * 1001
    path = write(tmp_path, f"{usual}{line}\n{usual}")
    reading, rows = read(path, skip_bad=True)
    assert [row["row"] for row in rows] == [n for n in range(1, 2004) if read_as or n != 1002]
    assert votes(path, skip_bad=True)[1001] == (read_as or ("a", None, "1"))
    assert len(reading.set_aside) == (read_as is None)


def test_a_workbook_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    path = write_sheets(tmp_path / "big.xlsx", votes=[HEADER, ["a" * 30_000, "ana", "x"]])
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 30_000)
    assert path.stat().st_size < 30_000
    with pytest.raises(InputError, match=r"more than the limit .* as CSV"):
        votes(path)
