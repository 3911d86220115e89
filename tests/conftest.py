import os
from itertools import count

import pytest

from tests.support import postgres
from tests.support.stores import open_new

# Tests run in a process for each core. torch's threads, which spin while they wait, would take
# the cores from one another and make a fit ten times slower.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True, scope="session")
def _no_outside_store():
    """Tests never reach a store that the developer's environment names."""
    for name in ("LABELSTORE_STORE", "LABELSTORE_DATABASE", "LABELSTORE_DEBUG"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def postgres_server():
    if postgres.programs() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    server = postgres.Server()
    yield server
    server.close()


@pytest.fixture(params=["duckdb", "postgresql"])
def new_store(request, tmp_path):
    """Makes empty stores. A test that takes this runs on each back end."""
    server = request.getfixturevalue("postgres_server") if request.param == "postgresql" else None
    numbers = count()
    return lambda: open_new(tmp_path / f"store{next(numbers)}", server and server.new_database())


@pytest.fixture
def store(new_store):
    return new_store()


@pytest.fixture
def duck_store(tmp_path):
    """For tests that have nothing to do with the back end, or only with this one."""
    return open_new(tmp_path / "labels")
