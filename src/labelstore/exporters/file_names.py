"""File names for users' text: safe and distinct on Linux, macOS and Windows."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Sequence

import regex

_MAX_BYTES = 120
_UNSAFE = regex.compile(r"[^\p{L}\p{M}\p{N}_.,+&'() -]|^[. -]|^_(?=_)|[. ]$|(?<=\.)\.")
_RESERVED = regex.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)|metadata\.")


def portable(texts: Sequence[str], wished: Sequence[str] | None = None) -> list[str]:
    """A file name for each distinct text: its `wished` name, or else itself, if that is safe.

    An unsafe name gets `_` for each unsafe character, then `~` and a hash of the text. Names that a
    file system would confuse, such as `Cat` and `cat`, also get the hash.
    """
    names = [_safe(name) for name in wished or texts]
    uses = Counter(map(_folded, names))
    return [
        name if name == wish and name and uses[_folded(name)] == 1 else f"{name}~{_hash(text)}"
        for text, wish, name in zip(texts, wished or texts, names, strict=True)
    ]


def _safe(name: str) -> str:
    name = _UNSAFE.sub("_", name).encode()[:_MAX_BYTES].decode(errors="ignore")
    return f"_{name}" if _RESERVED.match(_folded(name)) else name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKD", name.upper()).casefold()


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
