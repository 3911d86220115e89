"""The types that verbs return. `labelstore` offers each under its own name."""

from labelstore.db.explain import Explanation
from labelstore.db.runs import Run
from labelstore.engine.content import ItemContent
from labelstore.frames import Aggregation
from labelstore.scheduler import Report
from labelstore.steps.attach import Attached
from labelstore.steps.curate import Effect
from labelstore.steps.export import Exported
from labelstore.steps.ingest import Imported
from labelstore.steps.queue.recording import Recorded
from labelstore.steps.queue.sending import Sent
from labelstore.store import Store
from labelstore.upkeep.copying import Copied
from labelstore.upkeep.erasing import Erased
from labelstore.upkeep.forgetting import Forgotten
from labelstore.upkeep.task_edits import TaskSize
from labelstore.upkeep.verify import Verified

__all__ = [
    "Aggregation",
    "Attached",
    "Copied",
    "Effect",
    "Erased",
    "Explanation",
    "Exported",
    "Forgotten",
    "Imported",
    "ItemContent",
    "Recorded",
    "Report",
    "Run",
    "Sent",
    "Store",
    "TaskSize",
    "Verified",
]
