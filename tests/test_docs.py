"""The docs are in step with the code, and what they show runs."""

import re
import runpy
import shlex
from pathlib import Path

import psycopg
import pytest
from typer.testing import CliRunner

import labelstore
from labelstore.cli import program
from tests.support import pictures
from tests.support.stores import open_new, rows, simulated, votes

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


def follow(page, instead=None):
    """Run a page's Python and its commands in the current folder. Returns what they printed."""
    names, printed = {}, []
    for language, code in blocks(page, "python", "sh"):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            name, *arguments = shlex.split(line, comments=True)
            assert name == "labelstore"
            arguments += (instead or {}).get(arguments[0], [])
            result = CliRunner().invoke(program.commands(), arguments, catch_exceptions=False)
            assert result.exit_code == 0, (line, result.output)
            printed.append(result.output)
    return "".join(printed)


def test_the_generated_pages_are_current():
    for path, text in runpy.run_path(DOCS / "generate.py")["pages"]().items():
        assert path.read_text() == text, "run `python docs/generate.py`"


def test_every_view_and_column_is_documented(duck_store):
    duck_store.import_(votes("a=x"))
    page = (DOCS / "views.md").read_text()
    documented = {"item_quality": re.findall(r"^\| (`.*?`) \| [^|]* \|$", page, re.MULTILINE)}
    for names, columns in re.findall(r"^\| (`.*?`) \|.* `([\w, ]+)` \|$", page, re.MULTILINE):
        documented |= {name: [columns] for name in re.findall(r"\w+", names)}
    public = """SELECT table_name, column_name FROM information_schema.columns
        WHERE table_name[1] <> '_' AND table_name <> 'alembic_version' AND column_name <> 'task'"""
    for name, column in rows(duck_store, public):
        assert column in re.findall(r"\w+", " ".join(documented.get(name, []))), (name, column)


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in anchors, (page.name, target, anchor)


def test_the_readme_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    crowd = simulated()
    crowd.to_csv("votes.csv", index=False)
    Path("images").mkdir()
    for seed, item in enumerate(crowd["item"].unique()):
        Path("images", f"{item}.png").write_bytes(pictures.noise(seed))
    Path("labels").mkdir()
    encoder = pictures.image_encoder(tmp_path / "encoder")
    Path("labels/labelstore.toml").write_text(f"[tasks.default]\nimage_encoder = '{encoder}'\n")

    follow(ROOT / "README.md", instead={"review": ["--help"], "schedule": ["--once"]})
    assert Path("out/train.parquet").exists()
    assert rows(labelstore.open(), "SELECT count(DISTINCT item) FROM predictions") == [(60,)]


def test_the_class_tutorial_and_the_cookbook_run(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if store.folder.exists():
        store.folder.rename("labels")
    printed = follow(DOCS / "tutorial-classes.md")
    assert re.search(r"^-+ .*\nt5 ", printed, re.MULTILINE), "the guesser tops the list"
    found = [len(labelstore.open().arrow(sql)) for _, sql in blocks(DOCS / "cookbook.md", "sql")]
    assert sum(map(bool, found)) >= 7


def test_the_transcription_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(DOCS / "tutorial-transcriptions.md")
    query = "SELECT label, label_source FROM item_quality WHERE item IN ('l1', 'l5') ORDER BY item"
    assert rows(labelstore.open(), query) == [
        ("Paid to the miller four shillings", "votes"),
        ("Candles for the vestry", "machine"),
    ]


def test_the_documented_grant_lets_an_analyst_read_views_and_nothing_else(
    postgres_server, tmp_path
):
    with psycopg.connect(postgres_server.url(), autocommit=True) as owner:
        owner.execute("CREATE DATABASE granted")
        owner.execute("CREATE ROLE analyst LOGIN")
    open_new(tmp_path / "labels", postgres_server.url("granted")).import_(votes("a=xx"))
    with psycopg.connect(postgres_server.url("granted")) as owner:
        owner.execute(blocks(DOCS / "postgresql.md", "sql")[0][1])
    with psycopg.connect(postgres_server.url("granted", "analyst"), autocommit=True) as analyst:
        assert analyst.execute("SELECT count(*) FROM votes").fetchone() == (2,)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            analyst.execute("DELETE FROM _annotations")
