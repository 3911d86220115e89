import shutil

import pytest

import labelstore
from tests.support.reviewing import add_animals, kept_open
from tests.support.stores import open_new


@pytest.fixture(scope="session")
def copy_animals(tmp_path_factory):
    """Makes DuckDB stores of `add_animals`, by copying the first."""
    first = add_animals(open_new(tmp_path_factory.mktemp("animals") / "labels")).folder
    return lambda: labelstore.open(
        shutil.copytree(first, tmp_path_factory.mktemp("copy") / "labels")
    )


@pytest.fixture
def duck_animals(copy_animals):
    store = copy_animals()
    with kept_open(store):
        yield store


@pytest.fixture(params=["duckdb", "postgresql"])
def animals(request, tmp_path):
    if request.param == "duckdb":
        return request.getfixturevalue("duck_animals")
    url = request.getfixturevalue("postgres_server").new_database()
    return add_animals(open_new(tmp_path / "animals", url))
