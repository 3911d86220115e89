"""The package in examples/, installed by pip as any outside extension is."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labelstore
from labelstore import extending, plugins
from labelstore.extending import checks
from tests.support.invoking import invoke
from tests.support.reviewing import client_of
from tests.support.stores import rows, votes

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "labelstore-example"


@pytest.fixture(scope="module", autouse=True)
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    source, site = shutil.copytree(EXAMPLE, folder / "source"), folder / "site"
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        plugins._installed.cache_clear()
        yield site
    plugins._installed.cache_clear()


def test_its_method_and_format_serve_the_command_line(duck_store, tmp_path):
    duck_store.import_(votes("tied=xy b=x- c=x- d=y-"))
    assert "by busy" in invoke(duck_store, "run", "aggregate", "--method", "busy").output
    invoke(duck_store, "export", tmp_path / "out", "--format", "label-map")
    splits = [tmp_path / "out" / f"{split}.json" for split in ("train", "val", "test")]
    labels = {
        k: v for file in splits if file.exists() for k, v in json.loads(file.read_text()).items()
    }
    assert labels == {"tied": ["x"], "b": ["x"], "c": ["x"], "d": ["y"]}


def test_its_extensions_pass_the_shared_checks(store):
    checks.check_kind(store, "count")


@pytest.mark.parametrize(
    ("method", "kind"), [("busy", "class"), ("busy", "multilabel"), ("auto", "count")]
)
def test_its_methods_pass_the_shared_checks(method, kind):
    checks.check_method(method, kind)


def test_its_format_passes_the_shared_checks():
    checks.check_format("label-map", "count")


def test_its_kind_says_which_answers_are_the_same_and_gets_a_page(duck_store):
    def counted(annotator, *counts):
        return pd.DataFrame({"item": ["near", "far"], "annotator": annotator, "label": counts})

    duck_store.import_(counted("a", 100, 100), kind="count")
    duck_store.run()
    for item in ("near", "far"):
        duck_store.decide(item, accept=True)
    duck_store.import_(counted("b", 104, 150))
    assert rows(duck_store, "SELECT item FROM flags WHERE reason = 'disputed'") == [("far",)]
    assert "150" in client_of(duck_store).get("/item", params={"name": "far"}).text
    with pytest.raises(labelstore.InputError, match="row 2: write a whole number"):
        duck_store.import_(counted("c", "7", "many"))


def test_the_checks_catch_a_method_that_does_not_repeat(site, monkeypatch):
    def infer(votes):
        return votes.beliefs_from_matrix(random.random((votes.n_items, votes.n_classes)))

    random = np.random.default_rng(0)
    monkeypatch.setattr("labelstore_example.busy.infer", infer)
    with pytest.raises(AssertionError, match="the order of the rows changes nothing"):
        checks.check_method("busy", "class")


@pytest.mark.parametrize(
    "spoil", [np.log, lambda m: m * np.nan, lambda m: m * 0, lambda m: m[:, 1:]]
)
def test_a_matrix_that_holds_no_weights_is_refused(monkeypatch, spoil):
    def infer(votes):
        return votes.beliefs_from_matrix(spoil(np.full((votes.n_items, votes.n_classes), 0.5)))

    monkeypatch.setattr("labelstore_example.busy.infer", infer)
    with pytest.raises(labelstore.InputError, match="Correct the method"):
        labelstore.aggregate(votes("a=xy"), method="busy")


def test_without_the_package_a_task_of_its_kind_blocks_no_other(duck_store, monkeypatch, tmp_path):
    duck_store.import_(votes("a=77"), kind="count", task="counted")
    duck_store.run()
    monkeypatch.setattr(plugins, "_installed", lambda group: {})
    duck_store.import_(votes("a=xx"), task="other")
    duck_store.run()
    assert duck_store.copy(tmp_path / "backup").tasks == ["counted", "other"]
    assert not duck_store.status()["problems"]
    with pytest.raises(labelstore.InputError, match="'count', which no installed package"):
        duck_store.export(tmp_path / "out", task="counted")
    duck_store.delete_task("counted", yes=True)


def test_an_extension_that_cannot_be_loaded_is_named_with_its_package(monkeypatch):
    monkeypatch.delattr("labelstore_example.busy.infer")
    with pytest.raises(labelstore.InputError, match="'busy' of the package labelstore-example"):
        labelstore.aggregate(votes("a=xy"), method="busy")


def test_the_docs_show_the_packages_own_code_and_every_public_name_loads():
    page = (ROOT / "docs" / "extending.md").read_text()
    for name in ("busy.py", "label_map.py"):
        assert (EXAMPLE / "labelstore_example" / name).read_text() in page
    assert all(getattr(extending, name) is not None for name in extending.__all__)
