"""What can be checked of Windows without it. `.ci/wine` takes the same tour on Windows' Python."""

import errno
import mmap
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from labelstore.cli import program
from labelstore.cli import windows as shell
from tests.support import tour, windows
from tests.support.stores import rows, votes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the rules read /proc")


@pytest.fixture(autouse=True)
def _rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    windows.impose(monkeypatch)


def run(*arguments):
    done = CliRunner().invoke(program.commands(), arguments, catch_exceptions=False)
    assert done.exit_code == 0, (arguments, done.output)
    return done.stdout


def test_the_tutorial_and_the_days_after_it():
    tour.take(run)
    assert not [*Path().rglob("*partial*"), *Path().rglob("*.copying")]


def test_the_rules_refuse_what_windows_refuses():
    Path("folder").mkdir()
    Path("empty").mkdir()
    plain, other, fixed, held, mapped = map(Path, ["a", "b", "fixed", "folder/held", "mapped"])
    for path in (plain, other, fixed, held, mapped):
        path.write_text("é")
    assert plain.read_bytes() == b"\xe9"
    fixed.chmod(0o444)
    with mapped.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with mapping, held.open("rb") as reading:
        for call, *arguments in [
            *((os.replace, plain, path) for path in (fixed, held, mapped)),
            *((os.unlink, path) for path in (fixed, held, mapped)),
            *((os.rename, path, "new") for path in (held, mapped, "folder")),
            *((open, name, "w") for name in ("a?", "a:b", "con", "LPT1.txt", "dot.")),
            (shutil.rmtree, "folder"),
            (os.rename, plain, other),
            (os.rename, plain, "empty"),
            (os.open, "folder", os.O_RDONLY),
            (os.fsync, reading.fileno()),
        ]:
            with pytest.raises(OSError, match="Windows"):
                call(*arguments)
    plain.replace(other)
    shutil.rmtree("folder")


def test_import_expands_the_patterns_that_the_shell_leaves(duck_store, monkeypatch):
    monkeypatch.setattr(shell, "os", SimpleNamespace(name="nt"))
    for name, spelling in {"day1": "a=x", "day2": "b=x", "x[1]": "c=x", "x1": "wrong=x"}.items():
        votes(spelling).to_csv(f"{name}.csv", index=False)
    run("import", "day*.csv", "x[1].csv")
    assert rows(duck_store, "SELECT item FROM votes ORDER BY item") == [("a",), ("b",), ("c",)]


def test_a_reader_that_has_left_is_told_from_a_full_disk(capfd):
    for number, reported in [(errno.EINVAL, errno.EPIPE), (errno.ENOSPC, errno.ENOSPC)]:
        with pytest.raises(OSError) as caught, shell.broken_pipe():
            raise OSError(number, os.strerror(number))
        assert caught.value.errno == reported
