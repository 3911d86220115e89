"""The class tutorial and the days after it, for trying labelstore on another kind of machine.

`python -m tests.support.tour` takes it in the current folder, with a process for each command.
"""

import json
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial-classes.md"
AWKWARD = ["con", "NUL.txt", 'a<b>:"c"|d?*', "a\\b/c", "dot.", "Cat", "cat", "Ωμέγα 猫"]
"""Names that Windows or macOS would refuse, confuse or misspell."""


def take(run):
    """`run` takes a command's arguments, requires it to succeed, and returns its output."""
    page = TUTORIAL.read_text(encoding="utf-8")
    names = {}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            run(*shlex.split(line)[1:])
    _later_days(run)
    _awkward_names(run)


def _later_days(run):
    def label_of(item, store="labels"):
        query = f"SELECT label FROM item_quality WHERE item = '{item}'"
        return json.loads(run("--store", store, "sql", query, "--format", "jsonl"))["label"]

    with _analyst("labels/labels.duckdb"):
        run("decide", "wine4", "--label", "barbera")
        run("run", "aggregate")
        assert label_of("wine4") == "barbera"

    run("export", "out", "--format", "csv")
    assert Path("out/train.csv").exists() and not Path("out/train.parquet").exists()
    for _ in range(2):
        run("report", "--output", "report.html")

    Path("labels/inbox").mkdir()
    Path("labels/inbox/monday.csv").write_bytes(b"item,annotator,label\r\nnew,t1,barolo\r\n")
    with Path("labels/labelstore.toml").open("a", encoding="utf-8") as settings:
        settings.write(
            '\n# Ωμέγα\n[jobs.nightly]\ntimezone = "Europe/Berlin"\nsettle = "1s"\nretries = 0\n'
            'steps = ["import", "aggregate", "export"]\nexports = [{ to = "../out" }]\n'
        )
    assert "from inbox/monday.csv" in run("schedule", "--once")
    run("status")

    Path("backup").mkdir()
    run("copy", "backup")
    run("--store", "backup", "decide", "wine4", "--label", "barolo")
    assert [label_of("wine4", "backup"), label_of("new", "backup")] == ["barolo", "barolo"]

    Path("labels/.labelstore/live.duckdb").write_bytes(b"damaged")
    run("verify", "--repair")
    run("annotators", "forget", "t5")
    assert label_of("wine4") == "barbera"
    run("tasks", "delete", "default", "--yes")
    run("verify")


def _awkward_names(run):
    """Each is an item and its class, and so names a file and its folder in an export."""
    Image.new("L", (8, 8)).save("dot.png", "PNG")
    cells = ['"' + name.replace('"', '""') + '"' for name in AWKWARD]
    rows = ["item,label,image", *(f"{cell},{cell},dot.png" for cell in cells)]
    Path("awkward.csv").write_text("\n".join(rows), encoding="utf-8")
    store = ("--store", "Ωμέγα's store")
    run(*store, "import", "awkward.csv", "--case", "keep")
    run(*store, "attach", "awkward.csv")
    for _ in range(2):
        run(*store, "export", "pictures", "--format", "image-folder")
    assert len({str(file).lower() for file in Path("pictures").rglob("*.png")}) == len(AWKWARD)
    assert "Ωμέγα 猫" in run(*store, "sql", "SELECT label FROM item_quality")
    assert "%OS%" in run(*store, "sql", 'SELECT 1 AS "%OS%"'), "it is no environment variable"


@contextmanager
def _analyst(database):
    """Another process, which has the database open."""
    code = "import duckdb, sys; c = duckdb.connect(sys.argv[1], True); print(flush=True); input()"
    line = [sys.executable, "-c", code, database]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as analyst:
        assert analyst.stdout.readline()
        try:
            yield
        finally:
            analyst.kill()


def in_a_process(*arguments):
    print("$ labelstore", *arguments, flush=True)
    line = [sys.executable, "-m", "labelstore", *arguments]
    return subprocess.run(line, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    take(in_a_process)
    print("The tour ended well.")
