"""Decides whether a table is long, wide or counts, and what the columns of the last two hold."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import pyarrow as pa

from labelstore import arrays
from labelstore.importers import cells
from labelstore.importers.names import key, listed, role_of, shown, words
from labelstore.importers.reading import ReadOptions
from labelstore.importers.survey import Survey
from labelstore.importers.tables import ROW, Table

ROW_NUMBER = "row"
_ABOUT_THE_VOTES = re.compile(
    "gold|truth|true|correct|expected|supposed|majority|consensus|final|adjudicated|resolved|mode|"
    "mean|avg|average|median|var|variance|sd|std|stdev|min|max|sum|total|entropy|kappa|alpha|"
    "(dis)?agree(ment|d|s)?|match|conf|confidence|model|pred|predicted|prediction|comments?|notes?|"
    "remarks?|time|date|seconds|duration|split|group|batch|index|unnamed"
)
_ANSWER_WORDS = ("label", "transcription", "text")
_COUNT_AFFIX = re.compile(r"(?i)^(n|num|counts?|votes?)[ _.:-]+|[ _.:-]+(counts?|votes?)$")


class Layout:
    """A table seen as a row for each item, with a column for each annotator or class."""

    def __init__(self, table: Table, options: ReadOptions, remembered: Mapping[str, str]) -> None:
        self.table, self._options, self._remembered = table, options, remembered
        self._survey = Survey(table)

    def guess(self) -> str:
        """One of "long", "wide" and "counts". Where the evidence is even, the user is asked."""
        table, options = self.table, self._options
        if options.annotators:
            return "wide"
        roles = Counter(map(role_of, table.written.values()))
        has_answer = roles["label"] or roles["transcription"]
        said = options.label or options.question or options.annotator or options.annotator_from_file
        if said or table.named(self._remembered.get("label")):
            return "long"
        if roles["annotator"] == 1 and (has_answer or roles["text"]):
            return "long"
        if len(self._candidates) < 2:
            return "long"
        if self.slots or len(self._named_for_votes) > 1:
            return "wide"
        if has_answer:
            return "counts" if self._labels_head_columns() else "long"
        if self._remembered.get("format") in ("wide", "counts"):
            return self._remembered["format"]
        if self.item and len(self._survey.tallies[self.item]) < 0.9 * self._survey.n_rows:
            return "long"
        return self._counts_or_ratings() or ("wide" if len(self._alike) > 1 else "long")

    @cached_property
    def item(self) -> str | None:
        """The column of item ids; None if the rows have only their numbers."""
        table, given = self.table, self._options.item
        if given == ROW_NUMBER and not table.named(given):
            return None
        if found := table.find("item", given or table.named(self._remembered.get("item"))):
            return found
        first, *others = table.header
        alike = any(words(first) == words(other) for other in others if table.written[other])
        ids = self._survey.tallies[first]
        in_others = {value for other in others for value in self._survey.tallies[other]}
        if not alike and len(ids) == self._survey.n_rows > 2 * len(ids.keys() & in_others):
            return first
        return None if table.written[first] else first

    @cached_property
    def slots(self) -> dict[str, str]:
        """Answer column to annotator column, where they come in numbered pairs."""
        who, what = {}, {}
        for name in self.table.header:
            if (number := re.search(r"\d+", name)) and not self._is_summary(name):
                roles = {role_of(word) for word in words(name)}
                if roles.intersection(_ANSWER_WORDS) or "value" in words(name):
                    what[number[0]] = name
                elif "annotator" in roles or "id" in words(name):
                    who[number[0]] = name
        return (
            {what[n]: who[n] for n in what} if len(what) > 1 and who.keys() == what.keys() else {}
        )

    def annotators(self, patterns: str | None) -> list[str]:
        """The annotators' columns: those that the user lists, or else those that look like it."""
        table = self.table
        if patterns is None:
            chosen = {*self._named_for_votes, *self._alike} or set(self._candidates)
        else:
            chosen = set()
            for pattern in map(str.strip, patterns.split(",")):
                fitting = [
                    name
                    for name, written in table.written.items()
                    if pattern == name or fnmatchcase(written.casefold(), pattern.casefold())
                ]
                chosen.update(fitting or [table.require("annotators", pattern)])
        if not (columns := [name for name in table.header if name in chosen - {self.item}]):
            raise table.error(
                "no column holds an annotator's answers. Name them with --annotators."
            )
        return columns

    @cached_property
    def classes(self) -> dict[str, str]:
        """Column to class, for the columns that mostly hold whole numbers."""
        numeric = []
        for name in self.table.header:
            # Classes may well be called `true`, `alpha` or `note`, so few names are ruled out.
            summary = re.fullmatch(
                "(n|num)?(total|sum|votes|count)(votes)?|index|entropy", key(name)
            )
            if name != self.item and self.table.written[name] and not summary:
                column = self._survey.cells[name]
                numbers = (cells.whole_numbers(column) >= 0).sum()
                filled = (~cells.is_blank(column)).sum()
                if 2 * numbers >= filled and role_of(name) not in ("label", "gold"):
                    numeric.append(name)
        affixed = [name for name in numeric if _COUNT_AFFIX.search(name)]
        if len(affixed) > 1:
            return {name: _COUNT_AFFIX.sub("", name) for name in affixed}
        return {name: name for name in numeric}

    def mapping(self, format: str, used: Sequence[str]) -> dict[str, str]:
        """The columns that describe an item. Unused columns are named in a note."""
        table = self.table
        mapping = {"format": format, "item": self.item or ROW_NUMBER}
        for role in ("gold", "text", "image"):
            given = getattr(self._options, role, None) or table.named(self._remembered.get(role))
            if name := table.find_extra(role, given, used):
                mapping[role] = name
        if self.item is None:
            mapping["file"] = table.stem or table.name
            earlier = self._remembered.get("file", mapping["file"])
            if earlier != mapping["file"] and self._options.item is None:
                raise table.error(
                    f"it has no item column, and nor had {shown(earlier)}. If row 1 is the same "
                    "item in both, pass --item row; otherwise add an item column."
                )
            table.note("There is no item column, so the items are the rows, numbered from 1.")
        spare = set(table.header).difference(used, mapping.values())
        if spare := {name for name in spare if table.written[name]}:
            table.note(f"Columns left out: {listed(sorted(spare, key=table.header.index))}.")
        return mapping

    def items(self, mapping: Mapping[str, str]) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Each batch of the table, and the same rows as items with their gold and content."""
        table, first = self.table, 1
        for batch in table.batches():
            if self.item:
                is_total = cells.matches(
                    table.plain(batch, self.item), r"(?i)^\s*(grand )?(totals?|sum):?\s*$"
                ).copy()
                is_total[:-1] = False  # In an earlier row, "total" may be a real item.
                batch = table.without(batch, is_total, "this row holds totals. Remove it.")
                ids = table.plain(batch, self.item)
            else:
                ids = arrays.to_arrow(np.arange(first, first + len(batch))).cast(pa.string())
                first += len(batch)
            roles = [
                role for role in ("gold", "text", "image") if mapping.get(role) in table.written
            ]
            extras = {
                role: (table.text if role == "gold" else table.plain)(batch, mapping[role])
                for role in roles
            }
            yield batch, arrays.table(row=batch[ROW], item=ids, **extras)

    @cached_property
    def _candidates(self) -> list[str]:
        uses = Counter(self.table.written.values())
        return [
            name
            for name, written in self.table.written.items()
            if written and name != self._options.item and not self._is_summary(name)
            if role_of(written) in (None, "annotator") or uses[written] > 1
        ]

    @cached_property
    def _named_for_votes(self) -> list[str]:
        """Columns such as `rater 2` and `label_3`, and answers that share one heading."""
        uses = Counter(self.table.written.values())
        return [
            name
            for name in self._candidates
            if (re.search(r"\d|[ _-][A-Za-z]$", name) or uses[self.table.written[name]] > 1)
            if {"annotator", "label", "transcription"}.intersection(map(role_of, words(name)))
        ]

    @cached_property
    def _alike(self) -> list[str]:
        """The candidate columns that share their values, as annotators' columns do."""
        return self._survey.alike([name for name in self._candidates if name != self.item])

    def _is_summary(self, name: str) -> bool:
        return any(map(_ABOUT_THE_VOTES.fullmatch, words(name)))

    def _labels_head_columns(self) -> bool:
        """Counts are often published beside their plurality label."""
        labels = [name for name in self.table.header if role_of(name) == "label"]
        classes = {name.strip().lower() for name in self.classes.values()}
        given = self._survey.tallies[labels[0]].keys() if len(labels) == 1 else set()
        return len(classes) > 1 and bool(given) and given <= classes

    def _counts_or_ratings(self) -> str | None:
        """Whether columns of whole numbers are "counts" or "wide" ratings. None if neither."""
        if len(self.classes) < 2 or not set(self._alike) <= set(self.classes):
            return None
        if (
            any(column != name for column, name in self.classes.items())
            or self.table.format == "npy"
        ):
            return "counts"
        names = self._alike if len(self._alike) > 1 else list(self.classes)
        if len(set(map(self.table.written.get, names))) < len(names):
            return "wide"
        if (are_counts := self._survey.are_counts(list(self.classes))) is not None:
            return "counts" if are_counts else "wide"
        raise self.table.error(
            f"the numbers under {listed(names, 5)} could be counts of votes, or the answers of "
            f"annotators such as {shown(names[0])}. Pass --format counts or --format wide; for a "
            "long table, name its columns with --item, --annotator and --label."
        )
