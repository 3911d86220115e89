"""What a package that extends labelstore may import. docs/extending.md shows how.

The names for writing a method load Numba, so they are imported on first use. A kind or an importer
is loaded by every `import` command, which must not wait for that.
"""

from typing import TYPE_CHECKING, Any

from labelstore.class_list import ClassList
from labelstore.exporters.dataset import Dataset
from labelstore.exporters.formats import Format
from labelstore.importers.platforms.platform import (
    FreeText,
    MultipleChoice,
    Platform,
    Submission,
    has_columns,
)
from labelstore.importers.tables.table import Record, Table
from labelstore.kernels.coding import Coded
from labelstore.kinds.classes.registry import ClassMethod
from labelstore.kinds.texts.methods import ItemByItem, TextMethod
from labelstore.models.base import Fitted, Model, Setup
from labelstore.models.estimator import Estimator
from labelstore.plugins import Registry
from labelstore.protocols.card import Card, CardLayout
from labelstore.protocols.exports import Exports
from labelstore.protocols.kind import AnswerForm, Answers, BadRowsError, Kind, Typed
from labelstore.protocols.learning import Learner
from labelstore.records import NONE, Consensus, Measures, MethodOptions, Votes

if TYPE_CHECKING:
    from labelstore.extending.compiled import Beliefs, ChosenTexts, ClassVotes, TextShard
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from labelstore.extending import compiled

        return vars(compiled)[name]


__all__ = [
    "NONE",
    "AnswerForm",
    "Answers",
    "BadRowsError",
    "Beliefs",
    "Card",
    "CardLayout",
    "ChosenTexts",
    "ClassList",
    "ClassMethod",
    "ClassVotes",
    "Coded",
    "Consensus",
    "Dataset",
    "Estimator",
    "Exports",
    "Fitted",
    "Format",
    "FreeText",
    "ItemByItem",
    "Kind",
    "Learner",
    "Measures",
    "MethodOptions",
    "Model",
    "MultipleChoice",
    "Platform",
    "Record",
    "Registry",
    "Setup",
    "Submission",
    "Table",
    "TextMethod",
    "TextShard",
    "Typed",
    "Votes",
    "has_columns",
]
