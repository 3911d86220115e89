"""The public data sets, which are not part of the repository."""

import os
from pathlib import Path

import pytest


def real_data(*parts):
    """A path under LABELSTORE_DATA; skips the test where that is unset."""
    if "LABELSTORE_DATA" not in os.environ:
        pytest.skip("set LABELSTORE_DATA to the folder of public data sets")
    return Path(os.environ["LABELSTORE_DATA"]).resolve().joinpath(*parts)
