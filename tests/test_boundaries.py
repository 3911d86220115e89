"""The check of `make check` that keeps kinds in their folders."""

import runpy
from pathlib import Path

import pytest

faults_in_code = runpy.run_path(Path(__file__).parents[1] / ".ci/boundaries.py")["faults_in_code"]


@pytest.mark.parametrize(
    "code",
    [
        'task.kind.name == "text"',
        'options.kind in (None, "class")',
        'implied = "multilabel"',
        "WRITERS[task.kind.name]",
        "task.kind.ordered",
        "from importlib import import_module",
        "import pkgutil",
    ],
)
def test_a_breach_is_found(code):
    assert [line for line, _ in faults_in_code(f"pass\n{code}")] == [2]


def test_ordinary_code_passes():
    assert not list(faults_in_code('say(task.kind.name, row["class"], a.shape, slot == "text")'))
