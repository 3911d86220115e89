"""A file's bytes as text, in pieces."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from labelstore.errors import InputError

MAX_RECORD = 32 << 20
_FIRST_PIECE, _PIECE = 1 << 18, 1 << 22


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str | None
    gzipped: bool

    def pieces(self) -> Iterator[str]:
        """The text with every line end as \\n. The first piece is small, for a quick look."""
        try:
            with self._open() as stream:
                offset, piece = 0, stream.read(_FIRST_PIECE)
                while piece:
                    self._check(piece, offset)
                    yield piece if offset else piece.removeprefix("\ufeff")
                    offset, piece = offset + len(piece), stream.read(_PIECE)
        except UnicodeError:
            raise self.undecodable() from None
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding} is not a text encoding. "
                "Usual ones are utf-8, cp1252, latin-1 and utf-16."
            ) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(
                f"{self.path}: the gzip file is damaged or cut short ({error}). Fetch it again."
            ) from None

    def undecodable(self, line: int = 1) -> InputError:
        return InputError(
            f"{self.path}, line {line}: this is not {self.encoding or 'UTF-8'} text. Save the file "
            "as UTF-8, or name its encoding: --encoding cp1252 for Excel's CSV on Western Windows, "
            "--encoding utf-16 for its Unicode text."
        )

    def _open(self) -> TextIO:
        opener = gzip.open if self.gzipped else open
        return opener(self.path, "rt", encoding=self.encoding or "utf-8", errors="surrogateescape")

    def _check(self, piece: str, offset: int) -> None:
        """Bytes that could not be decoded were kept as surrogates, so that their line is known."""
        try:
            if not piece.isascii():
                piece.encode()
        except UnicodeEncodeError as error:
            line = 1 + piece.count("\n", 0, error.start)
            with self._open() as stream:
                for start in range(0, offset, _PIECE):
                    line += stream.read(min(_PIECE, offset - start)).count("\n")
            raise self.undecodable(line) from None
