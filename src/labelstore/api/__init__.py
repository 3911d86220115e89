"""`Store`: the public verbs. The command line, the page and the scheduler only call these."""

from labelstore.api.comparing import ComparingVerbs
from labelstore.api.content import ContentVerbs
from labelstore.api.copying import CopyingVerbs
from labelstore.api.curating import CuratingVerbs
from labelstore.api.exporting import ExportingVerbs
from labelstore.api.importing import ImportingVerbs
from labelstore.api.querying import QueryingVerbs
from labelstore.api.reporting import ReportingVerbs
from labelstore.api.reviewing import ReviewingVerbs
from labelstore.api.running import RunningVerbs
from labelstore.api.tasks import TaskVerbs
from labelstore.api.verifying import VerifyingVerbs
from labelstore.api.watching import WatchingVerbs

__all__ = ["Store"]


class Store(
    ImportingVerbs,
    ContentVerbs,
    RunningVerbs,
    ComparingVerbs,
    QueryingVerbs,
    ExportingVerbs,
    CuratingVerbs,
    TaskVerbs,
    ReviewingVerbs,
    ReportingVerbs,
    WatchingVerbs,
    CopyingVerbs,
    VerifyingVerbs,
):
    """A folder of tasks. It holds no connection between calls, so there is nothing to close.

    `task` may be left out of every verb while the store has only one.
    """
