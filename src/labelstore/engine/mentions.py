"""Finding a name in each sort of stored text, and taking it out without spoiling the rest."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
"""Scripts in which a name joins the words around it."""
_LETTER = rf"(?:(?!{_UNSPACED})[\p{{L}}\p{{M}}])"
_INSIDE = (
    rf"(?<={_LETTER})(?={_LETTER})(?!(?<=\p{{Ll}})\p{{Lu}})"
    r"|(?<=\d)(?=[.,]?\d)|(?<=\d[.,])(?=\d)"
)
"""A place within a word, unless a capital begins a part of it; or within a figure such as 0.17."""
_INSIDE_AN_ID = r"|(?<=[^\W_])(?=\d)|(?<=\d)(?=[^\W_])"
_SENTENCE_END = re.compile(r"(?<=[.!?] )|(?<=[\n。！？])")


class Name:
    """A name that is to go. Where one of `others` holds it, as ana_2 holds ana, that one stays."""

    def __init__(self, old: str, new: str = "", others: Iterable[str] = ()) -> None:
        self.old, self.new = old, new
        self.is_short = len(old) <= (
            3 if old.isdigit() else 1 if regex.match(_UNSPACED, old) else 2
        )
        """Such a name turns up by chance in file names, ids and figures."""
        self._may_be_a_word = self.is_short or old.isalpha() or not re.search(r"[^\W\d]", old)
        self._escaped = re.escape(old)
        longer = {other for other in others if old.casefold() in other.casefold()} - {old}
        spared = "".join(f"{re.escape(other)}|" for other in sorted(longer, key=len, reverse=True))
        joined = r"[\s_.-]*".join(map(re.escape, old.split()))
        sought = self._escaped if self.is_short else f"(?i:{joined})"
        # A year may follow a name such as johnsmith, but w1 is no part of w12 or w1a.
        is_id = self.is_short or any(map(str.isdigit, old))
        edge = f"(?!{_INSIDE}{_INSIDE_AN_ID * is_id})"
        self._pattern = regex.compile(f"{edge}(?:{spared}({sought})){edge}")

    def is_in(self, text: str) -> bool:
        return any(found[1] for found in self._pattern.finditer(_composed(text)))

    def in_whole(self, text: str) -> str:
        """For a field that holds one name."""
        return self.new if _composed(text.strip()) == self.old else text

    def in_list(self, text: str) -> str:
        """For a verb and its names, such as `ban ana, ben`."""
        listed = rf"(^\w+ |, )\s*{self._escaped}\s*(?=, |$)"
        changed, n_found = re.subn(listed, lambda found: found[1] + self.new, _composed(text))
        return changed if n_found else text

    def in_path(self, text: str) -> str:
        """A short name counts only as all of a file's name, as in 1.csv."""
        if self.is_short:
            return re.sub(rf"(?<![^/\\]){self._escaped}(?=\.[A-Za-z])", self.new, text)
        return self._replaced(text)

    def in_id(self, text: str) -> str:
        """In its exact spelling only, so that the id can be matched when its file comes again."""
        if self.is_short:
            return text
        return str(self._pattern.sub(lambda found: self.in_whole(found[0]), text))

    def in_prose(self, text: str) -> str:
        """Where the name may as well be a word or a figure, its sentence is dropped."""
        if not (self._may_be_a_word and self.is_in(text)):
            return self._replaced(text)
        kept = "".join(part for part in _SENTENCE_END.split(text) if not self.is_in(part))
        return "" if self.is_in(kept) else kept.strip()  # a name may hold a full stop

    def in_mapping(self, mapping: Mapping[str, str]) -> dict[str, str]:
        """What an import remembers of a file's columns, less those that are named so."""

        def is_named(column: str) -> bool:
            column = column.strip()
            return column == self.old or (not self.is_short and self.is_in(column))

        kept = dict(mapping)
        if "annotators" in kept:
            columns = kept["annotators"].split(",")
            kept["annotators"] = ",".join(column for column in columns if not is_named(column))
        return {
            role: column
            for role, column in kept.items()
            if role == "format" or (column and not is_named(column))
        }

    def _replaced(self, text: str) -> str:
        if not self.is_in(text):
            return text
        return str(self._pattern.sub(lambda m: self.new if m[1] else m[0], _composed(text)))


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
