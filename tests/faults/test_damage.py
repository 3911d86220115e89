import random

import pytest

from tests.faults.damage import Trial


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return Trial(tmp_path_factory.mktemp("damage"), crashed=True)


@pytest.mark.parametrize(
    ("pattern", "how", "is_noticed"),
    [
        ("live.duckdb", "changed", None),  # the bytes may lie in a block that is not in use
        ("live.duckdb", "truncated", True),
        ("live.duckdb", "deleted", True),
        ("live.duckdb.wal", "deleted", True),
        ("live.duckdb.wal", "changed", True),
        ("labels.duckdb", "zeroed", False),
        ("labelstore.toml", "deleted", True),
        ("*.pack", "zeroed", True),
        ("*.safetensors", "deleted", True),
        ("events.log", "changed", False),
    ],
)
def test_every_verb_is_right_or_names_the_damage(trial, pattern, how, is_noticed):
    """A sample of the damage trial, which has the checks."""
    file = next(file for file in trial.files() if file.match(pattern))
    tally = trial.run(file, how, random.Random(0))
    assert is_noticed in (None, tally["named the damage"] > 0)
