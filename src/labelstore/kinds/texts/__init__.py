"""Transcriptions: free text, of one line or several."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labelstore.arrays import to_arrow, to_numpy
from labelstore.class_list import ClassList
from labelstore.kernels.coding import Coded, tidied
from labelstore.kinds.parsing import refuse_long, single_strings, where_different
from labelstore.kinds.texts.registry import METHODS
from labelstore.plugins import Registry
from labelstore.protocols.kind import AnswerForm, Answers, Kind, Typed
from labelstore.records import Codes, Consensus, Mask, Measures, MethodOptions, Offsets, Votes

if TYPE_CHECKING:
    from labelstore.protocols.card import CardLayout
    from labelstore.protocols.exports import Exports
    from labelstore.protocols.learning import Learner

MAX_TEXT_LENGTH = 10_000

_SPACES = r"[\p{Zs}\t]{2,}|[^\P{Zs} ]|\t"
_LINE_BREAKS = r" ?[\n\r\v\f\x{85}\x{2028}\x{2029}][ \n\r\v\f\x{85}\x{2028}\x{2029}]*"


class TextKind(Kind):
    examples = ("to the mill", "for a candle", "of rye and oats")
    answer_form = AnswerForm.FREE_TEXT
    content_forms = ("images",)
    strategies = (*Kind.strategies, "rasa", "rover", "everything")
    split_rules = ("hash", "agreement", "agreement-control")

    def encode(self, typed: Typed, classes: ClassList, case: str | None = None) -> Answers:
        given = Coded.of(single_strings(typed.labels))
        refuse_long(given, MAX_TEXT_LENGTH, "transcription")
        texts = normalised(given.texts)
        return Answers(given.respelled(texts), where_different(given, texts), classes)

    def same(self, first: pa.Array, second: pa.Array, options: MethodOptions) -> Mask:
        if self.is_exact(options):
            return super().same(first, second, options)
        from labelstore.kinds.texts.edits import are_equal
        from labelstore.kinds.texts.tokens import Folding

        # Only pairs that differ as typed need to be cut into words.
        differ = to_numpy(pc.not_equal(first, second))
        left, right = (texts.filter(to_arrow(differ)) for texts in (first, second))
        same = super().same(first, second, options).copy()
        same[differ] = are_equal(left, right, Folding.of(options))
        return same

    def is_exact(self, options: MethodOptions) -> bool:
        return not (options.fold_case or options.fold_punctuation)

    def as_given(self, labels: pa.ChunkedArray, originals: Callable[[pa.ChunkedArray], Any]) -> Any:
        return labels.to_pandas().array

    @property
    def methods(self) -> Registry[Any]:
        return METHODS

    def method_settings(self, method: str) -> tuple[str, ...]:
        return METHODS.load(method).settings if method in METHODS else ()

    def strategy_methods(self, strategy: str) -> dict[str, str]:
        steps = {"rasa": "rasa", "rover": "rover-char"}  # as in Tarride et al. (2023)
        return {step: method for step, method in steps.items() if strategy in (step, "everything")}

    def aggregate(
        self, method: str, votes: Votes, gold: Codes, options: MethodOptions
    ) -> Consensus:
        from labelstore.kinds.texts import consensus

        self.check_method(method)
        return consensus.aggregate(method, votes, gold, options)

    def right_items(
        self, method: str, votes: Votes, gold: Codes, options: MethodOptions, folds: list[Offsets]
    ) -> Codes:
        from labelstore.kinds.texts import consensus

        return consensus.right_items(method, votes, gold, options, folds)

    def agreement_split(self, votes: Votes, options: MethodOptions) -> NDArray[np.int8]:
        from labelstore.kinds.texts import measures

        return measures.agreement_split(votes, options)

    def measure(
        self, votes: Votes, everyone: Votes, gold: Codes, options: MethodOptions
    ) -> Measures:
        from labelstore.kinds.texts import measures

        return measures.measure(votes, everyone, gold, options)

    @property
    def learner(self) -> Learner:
        from labelstore.kinds.texts import learning

        return learning

    @property
    def card(self) -> CardLayout:
        from labelstore.kinds.texts.card import TextCard

        return TextCard(self)

    @property
    def exports(self) -> Exports:
        from labelstore.kinds.texts.exports import TextExports

        return TextExports(self)


TEXT = TextKind("text", implied=True)


def normalised(texts: pa.Array) -> pa.Array:
    """Trimmed and in NFC, with each run of blanks as one space or one line break."""
    texts = pc.replace_substring_regex(texts, _SPACES, " ")
    return tidied(pc.replace_substring_regex(texts, _LINE_BREAKS, "\n"))
