"""Long tables: columns, sets and times."""

import subprocess
import sys
from datetime import datetime

import pandas as pd
import pytest

from labelstore.errors import InputError
from labelstore.protocols.kind import AnswerForm
from tests.support.reading import read, votes, write

MOMENT = datetime(2024, 2, 13, 9, 5)


def test_flags_win_over_the_remembered_mapping_which_wins_over_names(tmp_path):
    path = write(tmp_path, "id,pic,who,label,second\n1,p,ana,x,y\n")
    remembered = read(path, item="pic", annotator="who", label="second")[0].mapping
    assert votes(path) == [("1", None, "x")]
    assert votes(path, remembered) == [("p", "ana", "y")]
    assert votes(path, remembered, label="label", annotator="none") == [("p", None, "x")]
    other = write(tmp_path, "task,worker,label\n1,w,z\n", "other.csv")
    assert votes(other, remembered) == [("1", "w", "z")]


def test_text_is_the_answer_only_where_there_is_no_label(tmp_path):
    reading, rows = read(write(tmp_path, "item,annotator,text\na,ana,old mill\n"))
    assert (reading.form, rows[0]["label"]) == (AnswerForm.FREE_TEXT, "old mill")
    reading, rows = read(write(tmp_path, "item,annotator,text,label\na,ana,Lovely!,good\n"))
    assert (reading.form, rows[0]["label"], rows[0]["text"]) == (AnswerForm.ONE, "good", "Lovely!")


def test_an_items_own_text_is_not_taken_for_a_transcription(tmp_path):
    content = "item,annotator,text,mood\na,ana,Lovely!,good\na,ben,Lovely!,bad\n"
    with pytest.raises(InputError, match="no label column"):
        read(write(tmp_path, content))
    assert read(write(tmp_path, content.replace("!,bad", "?,bad")))[0].form is AnswerForm.FREE_TEXT


def test_an_unrecognised_annotator_column_is_pointed_out(tmp_path):
    reading, _ = read(write(tmp_path, "item,who,label\na,ana,x\n"))
    assert "anonymous (--annotator names one of 'who')" in reading.notes[0]


def test_a_file_can_name_its_annotator_and_the_task_remembers_it(tmp_path):
    reading, rows = read(write(tmp_path, "item,label\na,x\n", "ana.csv"), annotator_from_file=True)
    assert rows[0]["annotator"] == "ana"
    ben = write(tmp_path, "item,label\na,y\n", "ben.csv")
    assert votes(ben, reading.mapping) == [("a", "ben", "y")]


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (['["p", "q"]', "[]", "", "p"], {}),
        (["['p', 'q']", "[]", "", "p"], {}),
        (["['p' 'q']", "[]", "", "p"], {}),
        (["[\"p\", '\\x71']", "[]", "", "p"], {}),
        (["p;q", "[]", "", "p"], {"delimiter": ";"}),
    ],
)
def test_sets_tell_the_empty_set_from_a_skip(tmp_path, cells, options):
    path = write(tmp_path, [["item", "label"], *(["a", cell] for cell in cells)])
    reading, rows = read(path, **options)
    assert reading.form is AnswerForm.SEVERAL
    assert [row["label"] for row in rows] == [["p", "q"], [], None, ["p"]]


def test_several_labels_never_become_one_class(tmp_path):
    records = [{"item": "a", "label": ["p"]}, {"item": "b", "label": ["p", "q"]}]
    with pytest.raises(InputError, match=r"line 2: .*--kind multilabel"):
        votes(write(tmp_path, records, "votes.jsonl"), form=AnswerForm.ONE)


@pytest.mark.parametrize("label", ["[red]", "[0-10]", "[007]", "['\\ud83d']", '["\\ud83d"]'])
def test_a_label_in_brackets_is_no_set(tmp_path, label):
    reading, rows = read(write(tmp_path, f"item,label\na,{label}\n"))
    assert (reading.form, rows[0]["label"]) == (AnswerForm.ONE, label)


@pytest.mark.parametrize(
    "time",
    [
        "2024-02-13T09:05:00Z",
        "2024-02-13 09:05",
        "2024-02-13 09:05:00 UTC",
        "2024-02-13T14:35:00+05:30",
        "2024-02-13T04:05:00.0000000-0500",
        "1707815100",
        "1707815100000",
        "13/02/2024 9:05",
        "2/13/2024 9:05:00 AM",
        "13.2.2024 09:05",
        "2024/02/13 09:05",
        "13 Feb 2024 09:05",
        "Tue Feb 13 01:05:00 PST 2024",
    ],
)
def test_times_are_read_into_utc_alone_and_among_other_forms(tmp_path, time):
    for other in [time] if time.isdigit() else [time, "2024-02-13T09:05:00"]:
        path = write(tmp_path, f"item,label,timestamp\na,x,{time}\nb,x,\nc,x,{other}\n")
        assert [row["time"] for row in read(path)[1]] == [MOMENT, None, MOMENT]


def test_times_in_words_keep_their_minutes_and_seconds(tmp_path):
    times = [f"Feb 13 2024 {clock}" for clock in ("12:59:58.25 AM", "12:01 PM", "", "1PM +05:30")]
    path = write(tmp_path, [["item", "label", "timestamp"], *(["a", "x", time] for time in times)])
    clocks = [row["time"].time().isoformat() for row in read(path)[1]]
    assert clocks == ["00:59:58.250000", "12:01:00", "00:00:00", "07:30:00"]


def test_a_frames_zoned_times_are_read_into_utc():
    time = pd.Timestamp("2024-02-13 10:05", tz="Europe/Berlin")
    assert read(pd.DataFrame({"item": ["a"], "label": "x", "time": time}))[1][0]["time"] == MOMENT


def test_an_ambiguous_date_is_never_guessed(tmp_path):
    path = write(tmp_path, "item,label,date\na,x,01/02/2024\n")
    with pytest.raises(InputError, match=r"line 2: '01/02/2024' .*--dates day-first"):
        read(path)
    reading, rows = read(path, dates="day-first")
    assert rows[0]["time"] == read(path, reading.mapping)[1][0]["time"] == datetime(2024, 2, 1)


@pytest.mark.parametrize("time", ["yesterday", "2024-02-30", "02/14/2024", "1 Feb 2024 9:00 XYZ"])
def test_an_unreadable_time_is_named(tmp_path, time):
    path = write(tmp_path, f"item,label,date\na,x,13/02/2024\nb,x,{time}\n")
    with pytest.raises(InputError, match=r"line 3: .*--time none"):
        read(path)
    assert "time" not in read(path, time="none")[1][0]


def test_seconds_spent_do_not_order_votes(tmp_path):
    assert "time" not in read(write(tmp_path, "item,label,time\na,x,12.5\n"))[1][0]


def test_reading_never_loads_pandas(tmp_path):
    paths = [
        write(tmp_path, 'item,label,date\na,"[""x""]",2024-02-13\n \nb,x,,\n'),
        write(tmp_path, [{"item": 1, "label": "x"}], "votes.jsonl"),
        write(tmp_path, "item,cat,dog\na,3,0\nb,0,3\nc,0,0\nd,3,0\ne,1,2\n", "counts.csv"),
    ]
    script = (
        "import sys; from labelstore import importers as i\n"
        "for path in sys.argv[1:]:\n"
        "    options = i.ReadOptions(format='counts' if 'counts.csv' in path else None)\n"
        "    assert list(i.read(path, options, {}).batches)\n"
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, *paths], check=True)
