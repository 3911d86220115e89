"""When two transcriptions are the same answer."""

import subprocess
import sys

import pyarrow as pa
import pytest

from labelstore.kinds.texts import TEXT
from labelstore.records import MethodOptions


@pytest.mark.parametrize("case", [False, True])
@pytest.mark.parametrize("punctuation", [False, True])
def test_only_folded_differences_are_ignored(case, punctuation):
    others = pa.array(["old mill", "Old mill", "old mill.", "old hill", None])
    options = MethodOptions(fold_case=case, fold_punctuation=punctuation)
    same = TEXT.same(pa.array(["old mill"] * 5), others, options)
    assert same.tolist() == [True, case, punctuation, False, False]
    assert TEXT.same(others[:1], others[:1], options).tolist() == [True]


def test_comparing_texts_as_typed_does_not_load_numba():
    script = (
        "import sys; from labelstore.kinds.texts import TEXT\n"
        "from labelstore.arrays import to_strings; from labelstore.records import MethodOptions\n"
        "assert TEXT.same(to_strings(['a']), to_strings(['a']), MethodOptions()).all()\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
