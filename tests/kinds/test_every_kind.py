"""What every registered kind and method must do. A new one is covered without an edit here."""

import pytest

from labelstore import plugins
from labelstore.exporters.formats import FORMATS
from labelstore.extending import checks

# These need a downloaded encoder, and are tested with a small one beside their kind's tests.
EMBEDDING = {"rasa", "hrrasa"}


@pytest.mark.parametrize("kind", [*plugins.KINDS])
def test_a_kind_goes_from_import_to_export(store, kind):
    checks.check_kind(store, kind)


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (kind, method)
        for kind in plugins.KINDS
        for method in plugins.KINDS.load(kind).methods
        if method not in EMBEDDING and (kind in ("class", "text") or method in ("auto", "majority"))
    ],
)
def test_a_method_keeps_the_shared_promises(kind, method):
    checks.check_method(method, kind)


@pytest.mark.parametrize("format", [*FORMATS])
def test_a_format_keeps_the_shared_promises(format):
    checks.check_format(format, "multilabel")
