"""Stores that start as copies, since making and training one is most of a small test's time."""

import shutil

import pytest

import labelstore
from tests.support.learning import filled
from tests.support.stores import open_new


@pytest.fixture(scope="session")
def _made_once(tmp_path_factory):
    store = open_new(tmp_path_factory.mktemp("empty") / "labels")
    store._workspace.create()
    return store.folder


@pytest.fixture
def duck_store(_made_once, tmp_path):
    return labelstore.open(shutil.copytree(_made_once, tmp_path / "labels"))


@pytest.fixture(scope="session")
def _trained_once(tmp_path_factory):
    store = open_new(tmp_path_factory.mktemp("trained") / "labels")
    truth = filled(store, 200)
    store.run()
    return store.folder, truth


@pytest.fixture
def trained(_trained_once, tmp_path):
    """200 items with votes and telling features, on which every step has run."""
    return labelstore.open(shutil.copytree(_trained_once[0], tmp_path / "trained"))


@pytest.fixture
def truth(_trained_once):
    """Of `trained`."""
    return _trained_once[1]
