"""Sheets with a row for each item: a column for each annotator, or for each class."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from labelstore.errors import InputError
from tests.support.reading import read, votes, write


def test_annotators_are_told_from_gold_content_and_statistics(tmp_path):
    path = write(
        tmp_path,
        "id,topic,text,Ana,Ben,Gold,Majority vote,n_agree\n"
        "a,pets,A cat,x,y,x,x,1\nb,pets,A dog,,y,,y,1\nd,pets,A fox,y,x,,x,1\n"
        "c,cars,A bus,,,x,,0\n",
    )
    assert votes(path)[:3] == [("a", "Ana", "x"), ("a", "Ben", "y"), ("b", "Ben", "y")]
    reading, rows = read(path)
    last = [rows[-1][name] for name in ("item", "gold", "text", "rejected")]
    assert last == ["c", "x", "A bus", "unanswered"]
    assert "Columns left out: 'topic', 'Majority vote', 'n_agree'." in reading.notes
    assert votes(path, annotators="b*") == [("a", "Ben", "y"), ("b", "Ben", "y"), ("d", "Ben", "x")]


def test_repeated_headings_are_separate_annotators(tmp_path):
    path = write(tmp_path, "score,score,mean\n0,1,0.5\n2,2,2\n")
    assert votes(path)[:2] == [("1", "score", "0"), ("1", "score (2)", "1")]


def test_row_numbers_of_another_file_are_not_taken_for_the_same_items(tmp_path):
    may, june = (write(tmp_path, "AA,BB\nx,y\ny,y\nx,x\n", f"{m}.csv") for m in ("may", "june"))
    remembered = read(may)[0].mapping
    assert votes(may, remembered) == votes(june, remembered, item="row")
    with pytest.raises(InputError, match="--item row"):
        votes(june, remembered)


def test_numbered_pairs_name_their_annotators(tmp_path):
    path = write(tmp_path, "file,worker 1,answer 1,worker 2,answer 2\na,ana,x,ben,y\nb,cy,x,,\n")
    assert votes(path) == [("a", "ana", "x"), ("a", "ben", "y"), ("b", "cy", "x")]


def test_a_long_table_with_unknown_names_is_not_taken_for_a_sheet():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {n: rng.integers(0, size, 500) for n, size in zip("qwa", (99, 20, 3), strict=True)}
    )
    with pytest.raises(InputError, match="--label"):
        votes(frame)


@pytest.mark.parametrize("seed", range(5))
def test_counts_and_ratings_are_told_apart(seed):
    rng = np.random.default_rng(seed)
    names = ["alpha", "beta", "gamma", "delta", "eta"]
    truth = rng.integers(0, 5, 200)
    shares = np.eye(5)[truth] * 0.95 + 0.01
    counts = rng.multinomial(rng.geometric(0.1, 200), shares)
    found = Counter(votes(pd.DataFrame(counts, columns=names).rename_axis("item")))
    assert found == {(str(i), None, names[k]): counts[i, k] for i, k in np.argwhere(counts)}
    ratings = (truth[:, None] + rng.integers(-1, 2, (200, 3))).clip(0, 4)
    assert read(pd.DataFrame(ratings, columns=["ana", "ben", "cy"]))[0].format == "wide"


def test_numbers_that_could_be_either_are_asked_about():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (200, 3)), columns=list("pqr"))
    with pytest.raises(InputError, match="--format counts or --format wide"):
        votes(frame)
    assert len(votes(frame, format="wide")) == 600
    assert len(votes(frame, format="counts")) == frame.sum().sum()


@pytest.mark.parametrize(
    "content",
    [
        "item,label,count\n0,0,2\n1,0,1\n1,1,1\n",
        "item,n_0,n_1,total\n0,2.0e+00,,2\n1,1,1,2\n",
        "item,label,0,1\n0,0,2,0\n1,1,1,1\n",
        np.array([[2, 0], [1, 1]]),
    ],
    ids=["long", "prefixed", "beside the plurality", "matrix"],
)
def test_counts_as_they_are_published_become_anonymous_votes(tmp_path, content):
    if isinstance(content, str):
        path = write(tmp_path, content)
    else:
        np.save(path := tmp_path / "counts.npy", content)
    assert votes(path) == [("0", None, "0"), ("0", None, "0"), ("1", None, "0"), ("1", None, "1")]


@pytest.mark.parametrize("row", ["b,-1,0", "b,0.5,0", "b,many,0", "b,1000001,0", "Total,3,1"])
def test_a_bad_count_sets_its_whole_row_aside(tmp_path, row):
    path = write(tmp_path, f"item,cat,dog\na,1,0\nc,0,1\n{row}\n")
    with pytest.raises(InputError, match="line 4"):
        votes(path, format="counts")
    assert votes(path, format="counts", skip_bad=True) == [("a", None, "cat"), ("c", None, "dog")]
