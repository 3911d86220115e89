"""Cron lines, with the meaning that crontab(5) gives them.

APScheduler 3.11's CronTrigger reads them otherwise: it counts weekdays from Monday, asks for both
the day and the weekday, drops the step of `jan-dec/3` and refuses `*/60`. It also runs twice in a
repeated hour, and loses a skipped time when asked just after the clocks have gone forward.
cronsim 2.9 refuses `sat-sun`, and runs a skipped 02:30 at 03:00 instead of 03:30.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import count

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Every:
    """`@every 10m`. Counted from 1970, so that all schedulers agree on the times."""

    seconds: int

    def after(self, moment: datetime, zone: tzinfo) -> datetime:
        return datetime.fromtimestamp((moment.timestamp() // self.seconds + 1) * self.seconds, UTC)


@dataclass(frozen=True)
class Calendar:
    minutes: set[int]
    hours: set[int]
    days: set[int]
    months: set[int]
    weekdays: set[int]
    either_day: bool
    """With both a day of the month and a weekday given, cron runs on each."""

    def after(self, moment: datetime, zone: tzinfo) -> datetime:
        """The first time later than `moment`, in UTC."""
        # From the day before, whose last hour a change of the clocks may have moved into this one.
        first = moment.astimezone(zone).date() - timedelta(1)
        days = filter(self._runs_on, (first + timedelta(n) for n in count()))
        return next(at for day in days for at in sorted(self._times(day, zone)) if at > moment)

    def _runs_on(self, day: date) -> bool:
        matches = (day.day in self.days, day.isoweekday() % 7 in self.weekdays)
        return day.month in self.months and (any if self.either_day else all)(matches)

    def _times(self, day: date, zone: tzinfo) -> set[datetime]:
        """A time that the clocks skip runs later by the size of the jump. A repeated one runs once.

        Only a job of every hour runs in both passes of a repeated hour, so that it leaves no gap.
        """
        return {
            datetime.combine(day, time(hour, minute, fold=fold), zone).astimezone(UTC)
            for hour in self.hours
            for minute in self.minutes
            for fold in ((0, 1) if len(self.hours) == 24 else (0,))
        }


def parse(line: str) -> Calendar | Every:
    """Raises ValueError, as pydantic's validators do."""
    line = line.strip().lower()
    if line.startswith("@every"):
        return Every(seconds(line.removeprefix("@every")))
    fields = _NICKNAMES.get(line, line).split()
    if len(fields) != 5:
        raise ValueError(
            'give minute, hour, day, month and weekday, as in "30 3 * * *", '
            'or a short form such as "@daily" or "@every 10m"'
        )
    minute, hour, day, month, weekday = fields
    calendar = Calendar(
        _numbers(minute, "minute", 0, 59),
        _numbers(hour, "hour", 0, 23),
        _numbers(day, "day", 1, 31),
        _numbers(month, "month", 1, 12, _MONTHS),
        {number % 7 for number in _numbers(weekday, "weekday", 0, 7, _WEEKDAYS)},
        either_day=not day.startswith("*") and not weekday.startswith("*"),
    )
    longest = max(_LONGEST_MONTHS[number - 1] for number in calendar.months)
    if min(calendar.days) > longest and not calendar.either_day:
        raise ValueError("that date never comes")
    return calendar


def seconds(duration: str) -> int:
    """The length of a duration such as 90s, 10m, 6h or 2d."""
    if not (found := re.fullmatch(r"\s*([1-9][0-9]{0,4}) ?([smhd])\s*", duration)):
        raise ValueError(
            'give a whole number from 1 to 99999 and its unit, as in "90s", "10m", "6h" or "2d"'
        )
    return int(found[1]) * _SECONDS[found[2]]


def _numbers(field: str, what: str, low: int, high: int, names: tuple[str, ...] = ()) -> set[int]:
    def number(word: str) -> int:
        value = low + names.index(word) if word in names else int(word) if word.isdecimal() else -1
        if not low <= value <= high:
            raise ValueError(f"the {what} must be {low} to {high}, not {word!r}")
        return value

    numbers: set[int] = set()
    for part in field.split(","):
        if not (found := re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([1-9][0-9]*))?", part)):
            raise ValueError(f"the {what} {part!r} is none of N, N-M, * and */N")
        first, last, step = found.groups()
        start = number(first) if first else low
        end = number(last) if last else start if first and not step else high
        if names is _WEEKDAYS and end == 0 < start:  # sat-sun
            end = high
        if end < start:
            raise ValueError(f"the {what} range {part!r} runs backwards")
        numbers.update(range(start, end + 1, int(step or 1)))
    return numbers
