"""Transcriptions: free text, of one line or several."""

import pyarrow as pa
import pyarrow.compute as pc

from labelstore.kernels.coding import Coded, tidied
from labelstore.kinds.base import Answers, Kind, Typed, refuse_long, single_strings, where_different
from labelstore.kinds.class_list import ClassList

MAX_TEXT_LENGTH = 10_000

_SPACES = r"[\p{Zs}\t]{2,}|[^\P{Zs} ]|\t"
_LINE_BREAKS = r" ?[\n\r\v\f\x{85}\x{2028}\x{2029}][ \n\r\v\f\x{85}\x{2028}\x{2029}]*"


class TextKind(Kind):
    shape = "texts"
    has_classes = False
    strategies = (*Kind.strategies, "rasa", "rover", "everything")
    split_rules = ("hash", "agreement", "agreement-control")

    def encode(self, typed: Typed, classes: ClassList, case: str | None = None) -> Answers:
        given = Coded.of(single_strings(typed.labels))
        refuse_long(given, MAX_TEXT_LENGTH, "transcription")
        texts = normalised(given.texts)
        return Answers(given.respelled(texts), where_different(given, texts), classes)


def normalised(texts: pa.Array) -> pa.Array:
    """Trimmed and in NFC, with each run of blanks as one space or one line break."""
    texts = pc.replace_substring_regex(texts, _SPACES, " ")
    return tidied(pc.replace_substring_regex(texts, _LINE_BREAKS, "\n"))
