"""The docs are in step with the code, what they show runs, and so does what was released."""

import ast
import inspect
import re
import runpy
from pathlib import Path

import psycopg
import pytest

import labelstore
from labelstore.keywords import passed_on
from tests.support.examples import ONLY_SHOWN, RUN, blocks, follow, prepare
from tests.support.stores import open_new, rows, votes

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
RELEASED = ROOT / "tests" / "released" / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]

TESTED_BY_NAME = {
    "README.md",
    "cookbook.md",
    "postgresql.md",
    "tutorial-classes.md",
    "tutorial-transcriptions.md",
}
"""Each of these pages is run by a test of its own below, which also checks the results."""

NOT_RUN = {
    "README.md": 1,  # installing
    "architecture.md": 1,  # the developers' own commands
    "benchmarks.md": 1,  # half an hour of training on a public data set
    "importing.md": 2,  # two layouts of a sheet
    "methods-texts.md": 1,  # a sample value
    "operations.md": 3,  # a crontab, a cluster's hosts and SLURM
    "postgresql.md": 1,  # installing, and a server's address
    "safety.md": 2,  # a server's address, and sample output
    "tutorial-transcriptions.md": 1,  # needs scans; methods-texts.md trains on printed lines
}
"""How many `console` and `text` blocks each page has. Only what cannot run here belongs in one."""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def editions(*names):
    """The folder of today's pages, and that of the released ones if their code is different."""
    same = all(blocks(DOCS / name, RUN) == blocks(RELEASED / name, RUN) for name in names)
    return [pytest.param(DOCS, id="today"), *[pytest.param(RELEASED, id="released")] * (not same)]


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
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in anchors, (page.name, target, anchor)


def test_no_example_hides_from_the_tests():
    for page in PAGES:
        assert {language for language, _ in blocks(page)} <= RUN | ONLY_SHOWN, page.name
    assert {page.name: n for page in PAGES if (n := len(blocks(page, ONLY_SHOWN)))} == NOT_RUN


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in TESTED_BY_NAME and blocks(page, RUN)],
    ids=lambda page: page.name,
)
def test_the_examples_of_a_page_run(page, monkeypatch):
    prepare(page)
    follow(page, monkeypatch)


def test_the_readme_examples_run(monkeypatch):
    prepare(ROOT / "README.md")
    follow(ROOT / "README.md", monkeypatch)
    assert Path("out/train.parquet").exists()
    assert rows(labelstore.open(), "SELECT count(DISTINCT item) FROM predictions") == [(60,)]


@pytest.mark.parametrize("docs", editions("tutorial-classes.md", "cookbook.md"))
def test_the_class_tutorial_and_the_cookbook_run(docs, store, monkeypatch):
    if store.folder.exists():
        store.folder.rename("labels")
    printed = "".join(filter(None, follow(docs / "tutorial-classes.md", monkeypatch)))
    assert re.search(r"^-+ .*\nt5 ", printed, re.MULTILINE), "the guesser tops the list"
    assert sum(len(found) > 0 for found in follow(docs / "cookbook.md", monkeypatch)) >= 7


@pytest.mark.parametrize("docs", editions("tutorial-transcriptions.md"))
def test_the_transcription_tutorial_runs(docs, monkeypatch):
    follow(docs / "tutorial-transcriptions.md", monkeypatch)
    query = "SELECT label, label_source FROM item_quality WHERE item IN ('l1', 'l5') ORDER BY item"
    assert rows(labelstore.open(), query) == [
        ("Paid to the miller four shillings", "votes"),
        ("Candles for the vestry", "machine"),
    ]


def test_the_postgresql_page_runs_and_lets_an_analyst_read_views_and_nothing_else(
    postgres_server, tmp_path, monkeypatch
):
    with psycopg.connect(postgres_server.url(), autocommit=True) as owner:
        owner.execute("CREATE DATABASE granted")
        owner.execute("CREATE ROLE analyst LOGIN")
    open_new(tmp_path / "labels", postgres_server.url("granted")).import_(votes("a=xx"))
    with psycopg.connect(postgres_server.url("granted")) as owner:
        follow(DOCS / "postgresql.md", monkeypatch, query=owner.execute)
    with psycopg.connect(postgres_server.url("granted", "analyst"), autocommit=True) as analyst:
        assert analyst.execute("SELECT count(*) FROM votes").fetchone() == (2,)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            analyst.execute("DELETE FROM _annotations")


def test_every_verb_and_keyword_of_the_released_python_reference_is_accepted():
    page = (RELEASED / "python.md").read_text()
    sections = re.findall(r"^`store\.(\w+)(\(.*?\))`$(.*?)(?=^## |\Z)", page, re.M | re.S)
    assert len(sections) == page.count("\n## ")
    for name, signature, prose in sections:
        released = ast.parse(f"def verb{signature}: ...").body[0].args
        keywords = {each.arg for each in released.args + released.kwonlyargs}
        for examples in re.findall(r"such as (.*)", prose) if released.kwarg else []:
            keywords |= set(re.findall(r"`(\w+)[`=]", examples))
        verb = getattr(labelstore.Store, name)
        parameters = inspect.signature(verb).parameters
        assert keywords <= {*parameters, *passed_on(verb)}, name
        takes_several = any(each.kind is each.VAR_POSITIONAL for each in parameters.values())
        assert takes_several or not released.vararg, name
    for error in re.findall(r"\w+Error", page):
        assert issubclass(getattr(labelstore, error), labelstore.LabelstoreError)
