"""A task's classes: their numbers, names and order, and how typed names are matched to them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

from labelstore.errors import InputError

MAX_CLASSES = 20_000
MAX_NAME_LENGTH = 500

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")


@dataclass(frozen=True)
class Class:
    number: int
    names: tuple[str, ...]
    """Every name it has had, in order. A file may use any of them."""
    rank: float | None = None
    """Its place in the declared list; None if it was only seen in answers."""
    merged_into: int | None = None

    @property
    def name(self) -> str:
        return self.names[-1]

    @property
    def first_name(self) -> str:
        """The name under which its votes are stored, so that edits can be undone."""
        return self.names[0]


@dataclass(frozen=True)
class ClassList:
    entries: tuple[Class, ...] = ()
    closed: bool = False

    def active(self, by_rank: bool = False) -> list[Class]:
        """The classes that are not merged away, by number or else in their order."""
        active = [entry for entry in self.entries if entry.merged_into is None]
        if by_rank:
            active.sort(key=lambda c: _natural(c.first_name) if not self.closed else (c.rank,))
        return active

    def current_names(self) -> dict[str, str]:
        """Maps each class's first name to the name that it counts under now."""
        return {entry.first_name: self._survivor(entry).name for entry in self.entries}

    def first_names(self) -> dict[str, str]:
        return {entry.name: entry.first_name for entry in self.active()}

    def admit(self, counts: Mapping[str, int], case: str | None) -> ClassList:
        """Add the new ones among these typed names, unless the list is closed."""
        if self.closed:
            return self
        spellings = defaultdict(list)
        for name in sorted(counts, key=lambda name: (-counts[name], name)):
            if name not in self._by_name:
                spellings[name.casefold()].append(name)
        added = []
        for folded, names in spellings.items():
            known = [entry.name for entry in self._by_folded_name.get(folded, [])]
            if case is None and len(alike := known + names) > 1:
                raise InputError(
                    f"The labels {alike[0]!r} and {alike[-1]!r} differ only in case. Pass --case "
                    "fold if they are one class, or --case keep if they are two."
                )
            added += names if case != "fold" else [] if known else names[:1]
        return self._with_new(sorted(added, key=_natural))

    def match(self, name: str, case: str | None = None) -> Class | None:
        if name in self._by_name:
            return self._by_name[name]
        alike = self._by_folded_name.get(name.casefold(), [])
        return alike[0] if len(alike) == 1 and case != "keep" else None

    def why_unknown(self, name: str) -> str:
        closest = get_close_matches(name, [entry.name for entry in self.active()], 1, 0.5)
        hint = f" (closest: {closest[0]!r})" if closest else ""
        return (
            f"{name!r} is not a class of this task{hint}. "
            "Correct it, or add the class with `labelstore classes add`."
        )

    def declare(self, names: Sequence[str]) -> ClassList:
        """Close the list, in this order. It must hold every class that the task has."""
        if len(set(names)) < len(names):
            raise InputError("--classes names a class twice.")
        grown = self._with_new([name for name in names if name not in self._by_name])
        ranks = {grown._survivor(grown._by_name[name]).number: n for n, name in enumerate(names)}
        if left_out := [entry.name for entry in grown.active() if entry.number not in ranks]:
            raise InputError(
                f"--classes leaves out {left_out[0]!r}, which is a class of this task. "
                "List it too, or fold it into another with `labelstore classes merge`."
            )
        ranked = (replace(c, rank=ranks.get(c.number, c.rank)) for c in grown.entries)
        return ClassList(tuple(ranked), closed=True)

    def add(self, name: str, before: str | None = None) -> ClassList:
        self._require_unused(name)
        ranks = [entry.rank for entry in self.entries if entry.rank is not None]
        rank = max(ranks, default=-1) + 1
        if before is not None:
            above = self.find(before).rank
            if above is None or not self.closed:
                raise InputError("--before needs an order: declare one with `import --classes`.")
            rank = (above + max((r for r in ranks if r < above), default=above - 2)) / 2
        grown = self._with_new([name])
        return grown.replaced([replace(grown.entries[-1], rank=rank)])

    def rename(self, old: str, new: str) -> ClassList:
        entry = self.find(old)
        if new not in entry.names:
            self._require_unused(new)
        return self.replaced([replace(entry, names=(*entry.names, new))])

    def merge(self, names: Sequence[str], into: str) -> ClassList:
        if not names:
            raise InputError("Name the classes to merge, then the class that stays.")
        target, sources = self.find(into), [self.find(name) for name in names]
        if target in sources:
            raise InputError(f"{into!r} cannot be merged into itself.")
        return self.replaced(replace(entry, merged_into=target.number) for entry in sources)

    def replaced(self, entries: Iterable[Class]) -> ClassList:
        by_number = {entry.number: entry for entry in entries}
        return replace(self, entries=tuple(by_number.get(c.number, c) for c in self.entries))

    def find(self, name: str) -> Class:
        """The class of this name. Raises InputError if there is none, or it was merged away."""
        entry = self.match(name)
        if entry is None:
            raise InputError(self.why_unknown(name))
        if entry.merged_into is not None:
            raise InputError(f"{name!r} has been merged into {self._survivor(entry).name!r}.")
        return entry

    def require_order(self) -> None:
        """Without a declared list, only numbers have an order."""
        words = [c.first_name for c in self.entries if not _NUMBER.fullmatch(c.first_name)]
        if words and not self.closed:
            raise InputError(
                f"An ordinal task needs its order, as {words[0]!r} is not a number. "
                "Import with the classes from lowest to highest, such as --classes low,mid,high."
            )

    def _with_new(self, names: Sequence[str]) -> ClassList:
        if len(self.entries) + len(names) > MAX_CLASSES:
            raise InputError(
                f"That makes {len(self.entries) + len(names):,} classes, past the limit of "
                f"{MAX_CLASSES:,}. Check the --label column, or pass --kind text for free text."
            )
        _require_fitting(*names)
        first = max((entry.number for entry in self.entries), default=-1) + 1
        new = (Class(number, (name,)) for number, name in enumerate(names, first))
        return replace(self, entries=(*self.entries, *new))

    def _require_unused(self, name: str) -> None:
        _require_fitting(name)
        if name in self._by_name:
            raise InputError(
                f"{name!r} already means the class {self._survivor(self._by_name[name]).name!r}. "
                "To make two classes one, use `labelstore classes merge`."
            )

    def _survivor(self, entry: Class) -> Class:
        while entry.merged_into is not None:
            entry = self._by_number[entry.merged_into]
        return entry

    @cached_property
    def _by_number(self) -> dict[int, Class]:
        return {entry.number: entry for entry in self.entries}

    @cached_property
    def _by_name(self) -> dict[str, Class]:
        return {name: entry for entry in self.entries for name in entry.names}

    @cached_property
    def _by_folded_name(self) -> dict[str, list[Class]]:
        alike = defaultdict(list)
        for entry in self.entries:
            for folded in {name.casefold() for name in entry.names}:
                alike[folded].append(entry)
        return dict(alike)


def _require_fitting(*names: str) -> None:
    if any(not 0 < len(name) <= MAX_NAME_LENGTH for name in names):
        raise InputError(f"A class's name has from 1 to {MAX_NAME_LENGTH} characters.")


def _natural(name: str) -> tuple[object, ...]:
    """Numbers first and by value, so that the class "10" follows "9"."""
    return (0, float(name), name) if _NUMBER.fullmatch(name) else (1, 0, name)
