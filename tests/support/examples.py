"""Runs the code examples of a page of the docs, in a folder with the files that they name."""

import json
import re
import shlex
import sys
import textwrap
import tomllib
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
from typer.testing import CliRunner

import labelstore
from labelstore.cli import program
from labelstore.settings import Settings
from tests.support import pictures
from tests.support.stores import simulated

RUN = {"python", "sh", "sql", "toml"}
ONLY_SHOWN = {"console", "text"}

_FENCED = re.compile(r"^ *(```+|~~~+)([^\n]*)\n(.*?)^ *\1 *$", re.MULTILINE | re.DOTALL)
_ITEMS = [f"item{n}" for n in range(60)]
_LINES = {f"line{n}": f"{n % 7}{n % 5} {n % 3}" for n in range(40)}


def blocks(page, languages=None):
    """The language and the code of each fenced block, or of those in these languages."""
    found = [(name, textwrap.dedent(code)) for _, name, code in _FENCED.findall(page.read_text())]
    return [block for block in found if languages is None or block[0] in languages]


def prepare(page):
    """Write votes.csv into the current folder, and the other inputs that the examples name."""
    simulated(items=len(_ITEMS)).to_csv("votes.csv", index=False)
    named = " ".join(code for _, code in blocks(page, RUN))
    for name, write in _INPUTS.items():
        if name in named:
            write(Path(name))


def follow(page, monkeypatch, query=lambda sql: labelstore.open().arrow(sql)):
    """Run a page's blocks in order, in the current folder. Returns what each one gave."""
    # These two would serve until they are interrupted, and have tests of their own.
    monkeypatch.setattr("labelstore.ui.review.serve", lambda *_, **__: None)
    monkeypatch.setattr("labelstore.scheduler.serve", lambda *_, **__: None)
    monkeypatch.syspath_prepend(Path.cwd())
    script = ModuleType("example")
    monkeypatch.setitem(sys.modules, script.__name__, script)

    def python(code):
        if saved_as := re.match(r"# (\w+\.py)\b", code):
            Path(saved_as[1]).write_text(code)
        exec(compile(code, f"an example in {page.name}", "exec"), vars(script))

    run = {"python": python, "sh": _commands, "sql": query, "toml": _settings}
    return [run[language](code) for language, code in blocks(page, RUN)]


def _commands(code):
    """Each line must succeed, or be refused if its comment ends in `exits with 1`."""
    printed = []
    for line in code.replace("\\\n", " ").splitlines():
        if words := shlex.split(line, comments=True):
            assert words[0] == "labelstore", f"only labelstore's commands can be run: {line}"
            refused = bool(re.search(r"#.* exits with 1$", line))
            done = CliRunner().invoke(program.commands(), words[1:], catch_exceptions=refused)
            assert done.exit_code == int(refused), (line, done.output)
            assert not refused or isinstance(done.exception, labelstore.InputError), line
            printed.append(done.output)
    return "".join(printed)


def _settings(code):
    table = tomllib.loads(code)
    for name in ("build-system", "project", "tool"):  # These belong to a pyproject.toml.
        table.pop(name, None)
    return Settings.model_validate(table)


def _small_models(**encoders):
    """Settings under which training is quick and nothing is downloaded."""
    settings = {"model_size": "tiny", "epochs": 1, "folds": 2, **encoders}
    lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items()]
    Path("labels").mkdir()
    Path("labels/labelstore.toml").write_text("".join(["[tasks.default]\n", *lines]))


def _images(folder):
    folder.mkdir()
    for seed, item in enumerate(_ITEMS):
        (folder / f"{item}.png").write_bytes(pictures.noise(seed))
    _small_models(image_encoder=pictures.image_encoder(Path("encoder").resolve()))


def _line_images(folder):
    folder.mkdir()
    for item, text in _LINES.items():
        (folder / f"{item}.png").write_bytes(pictures.printed(text))
    _small_models(text_encoder=pictures.text_encoder(Path("encoder").resolve()))


def _transcriptions(file):
    """A line has two equal votes, two that differ, or only one."""
    rows = []
    for n, (item, text) in enumerate(_LINES.items()):
        second = [[text], [text + "1"], []][n % 3]
        rows += [(item, f"person{who}", typed) for who, typed in enumerate([text, *second])]
    pd.DataFrame(rows, columns=["item", "annotator", "text"]).to_csv(file, index=False)


def _shares(columns):
    shares = np.random.default_rng(0).dirichlet(np.ones(len(columns)), len(_ITEMS))
    return pd.DataFrame(shares, columns=columns).assign(item=_ITEMS)


def _zooniverse(file):
    answers = [json.dumps([{"task": "T0", "value": bird}]) for bird in ("owl", "owl", "wren")]
    columns = {
        "classification_id": [1, 2, 3],
        "user_name": ["person1", "person2", "person1"],
        "workflow_id": 371,
        "workflow_version": "160.1",
        "created_at": "2024-05-01 10:00:00 UTC",
        "annotations": answers,
        "subject_data": "{}",
        "subject_ids": [7, 7, 8],
    }
    pd.DataFrame(columns).to_csv(file, index=False)


def _label_studio(file):
    columns = {
        "annotation_id": [1, 2],
        "annotator": 1,
        "choice": ["cat", "dog"],
        "created_at": "2024-05-01T10:00:00Z",
        "id": [1, 2],
        "image": [f"/data/upload/1/0a1b2c3d-{name}.jpg" for name in "ab"],
        "lead_time": 1.5,
        "updated_at": "2024-05-01T10:00:00Z",
    }
    pd.DataFrame(columns).to_csv(file, index=False)


_INPUTS = {
    "images/": _images,
    "lines/": _line_images,
    "transcriptions.csv": _transcriptions,
    "items.parquet": lambda file: _shares(["f1", "f2", "f3"]).to_parquet(file),
    "probs.csv": lambda file: _shares(["ash", "elm", "fir", "oak"]).to_csv(file, index=False),
    "classifications.csv": _zooniverse,
    **dict.fromkeys(["ana.csv", "ben.csv", "cy.csv"], _label_studio),
}
