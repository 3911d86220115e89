"""Times as platforms and spreadsheets write them, read into UTC. One without a zone is UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelstore.arrays import to_arrow, to_numpy
from labelstore.importers.cells import is_blank, matches

ORDERS = ("day-first", "month-first")
NUMERIC_DATE = r"^(\d\d?)[/.-](\d\d?)[/.-]"
_CLOCK = (
    r"^(?P<to_the_hour>[^:]*[ T,]\d\d?):(?P<minutes>[0-5]\d)"  # This skips a zone's +05:30.
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?(?P<rest>[^\d:.,].*|)$"
)
_TIMESTAMP = pa.timestamp("us")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "EST": -5}
_ZONES |= {"EDT": -4, "CET": 1, "CEST": 2}


def date_order(column: pa.Array) -> str | None:
    """The order that dates such as 13/02/2024 prove, if any do."""
    past_twelve = "(1[3-9]|[23][0-9])"
    if matches(column, rf"^\s*({past_twelve}[/.-]\d\d?[/.-]|\d\d?\.\d\d?\.)").any():
        return "day-first"
    if matches(column, rf"^\s*\d\d?[/-]{past_twelve}[/-]").any():
        return "month-first"
    return None


def parse_times(column: pa.Array, order: str | None) -> pa.Array:
    """Strings as timestamps; NULL for a blank, and for what cannot be read."""
    blank = is_blank(column)
    if blank.any():
        column = column.take(to_arrow(np.arange(len(column)), blank))
    column = pc.utf8_trim_whitespace(column)
    for parse in (_iso, _since_epoch, lambda texts: _iso(_rewritten(texts, order))):
        with suppress(pa.ArrowInvalid):
            parse(column.drop_null()[:1])  # Try one cell first, since a failing cast is slow.
            return parse(column)
    return _by_hour(column, order)


def _by_hour(column: pa.Array, order: str | None) -> pa.Array:
    """Parse any other form. dateutil is slow, so it reads each hour once and we add the minutes."""
    hours = pc.replace_substring_regex(column, _CLOCK, r"\1:00\4").dictionary_encode()
    starts = [_by_dateutil(text, order) for text in hours.dictionary.to_pylist()]
    unread = np.array([start is None for start in starts], bool)
    micros = to_arrow(np.array([start or 0 for start in starts], np.int64), unread)
    _, minutes, seconds, _ = pc.extract_regex(column, _CLOCK).flatten()
    minutes, seconds = (
        to_numpy(pc.utf8_lpad(part, 1, "0").cast(pa.float64())) for part in (minutes, seconds)
    )
    since = to_arrow(((60 * minutes + seconds) * 1e6).round().astype(np.int64))
    return pc.add(micros.take(hours.indices), since).cast(_TIMESTAMP)


def _iso(column: pa.Array) -> pa.Array:
    zoned = matches(column.drop_null()[:1], r":.*[Z+-]").any()
    return column.cast(pa.timestamp("us", "UTC" if zoned else None)).cast(_TIMESTAMP)


def _since_epoch(column: pa.Array) -> pa.Array:
    """Seconds, milliseconds, microseconds or nanoseconds, which their size tells apart."""
    numbers = to_numpy(column.cast(pa.float64()), np.nan)
    unread = ~((numbers >= 0) & (numbers < 1e20))
    scale = np.select([numbers < 1e11, numbers < 1e14, numbers < 1e17], [1e6, 1e3, 1], 1e-3)
    micros = np.where(unread, 0, numbers * scale).round().astype(np.int64)
    return to_arrow(micros, unread).cast(_TIMESTAMP)


def _rewritten(column: pa.Array, order: str | None) -> pa.Array:
    """Common numeric forms in ISO 8601, which is read a hundred times faster than the rest."""
    column = pc.replace_substring(column, " UTC", "Z")
    if order:
        iso_date = r"\3-\2-\1" if order == "day-first" else r"\3-\1-\2"
        column = pc.replace_substring_regex(column, NUMERIC_DATE + r"(\d{4})", iso_date)
        column = pc.replace_substring_regex(column, r"([- ])(\d)\b", r"\10\2")
    return column


@lru_cache(1 << 16)
def _by_dateutil(text: str, order: str | None) -> int | None:
    from dateutil import parser

    numeric = re.match(NUMERIC_DATE, text)
    if numeric and (order is None or int(numeric[2 if order == "day-first" else 1]) > 12):
        return None
    if not (numeric or re.search(r"\d{4}", text)):
        return None
    try:
        moment: datetime = parser.parse(
            text,
            default=_EPOCH.replace(tzinfo=None),
            dayfirst=bool(numeric) and order == "day-first",
            tzinfos=_zone,
        )
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    except (ValueError, OverflowError, KeyError):
        return None


def _zone(name: str | None, offset: int | None) -> int:
    return _ZONES[name] * 3600 if name and offset is None else offset or 0
