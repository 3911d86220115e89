"""Turns any platform's submissions into batches of annotations."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from labelstore import arrays
from labelstore.importers import cells
from labelstore.importers.batches import reading, settings
from labelstore.importers.names import best_named, key, listed, shown, words
from labelstore.importers.platforms.platform import Parts, Platform, RawAnswer, Submission, Unusable
from labelstore.importers.platforms.questions import QuestionTally
from labelstore.importers.reading import NONE, Reading
from labelstore.importers.tables.json_records import HALF_A_CHARACTER
from labelstore.protocols.kind import AnswerForm

_SUGGESTIONS = "Suggestions by a model left out (--suggestions takes them as machine votes)"
_SURVEYED = 2_000
_BATCH_ROWS = 10_000
_TEXTS = ("item", "annotator", "time", "platform_id", "rejected", "text", "image")
_UPLOAD_PREFIX = re.compile(r"^(?:.*/)?upload/\d+/(?:[0-9a-f]{8}-)?")


class ExportReader:
    """The first submissions decide the question and its form, and the rest must fit those."""

    def __init__(self, platform: Platform) -> None:
        self._platform, self._table = platform, platform.table
        options, remembered = platform.options, platform.remembered
        self._mapping = mapping = platform.mapping
        mapping |= settings(options, remembered)
        if options.annotator not in (None, NONE, platform.annotator):
            raise self._table.error(
                f"a {platform.title} export names its own annotators. Drop --annotator, or pass "
                "--format long to read it as a plain table."
            )
        self._questions = QuestionTally(platform)
        self._wanted = platform.question
        first = self._survey()
        self._chosen = self._questions.choose(self._wanted)
        self._pattern = self._wanted if "*" in (self._wanted or "") else None
        mapping["question"] = self._pattern or self._chosen[0]
        found = AnswerForm.SEVERAL if "delimiter" in mapping else self._questions.form(self._chosen)
        self._form = options.form or found
        if platform.joiner and self._form is AnswerForm.SEVERAL:
            mapping.setdefault("delimiter", platform.joiner)
        self._find_fields(first)
        self._first_unasked = ""

    def read(self) -> Reading:
        options = self._platform.options
        return reading(self._table, options, self._mapping, self._form, self._batches())

    def _survey(self) -> Mapping[str, Any]:
        """Tally answers until the question is seen. Returns the first value of each item field."""
        fields: dict[str, Any] = {}
        stream, found = self._submissions(), False
        while not found and (some := list(islice(stream, _SURVEYED))):
            for row, submission in some:
                self._questions.add(row, submission)
                fields |= {name: v for name, v in submission.fields.items() if not fields.get(name)}
            found = bool(self._questions.matching(self._wanted or "*"))
        return fields

    def _find_fields(self, fields: Mapping[str, Any]) -> None:
        """Which of an item's fields are its text, its image and, on request, its id."""
        platform, mapping = self._platform, self._mapping
        texts = {name: v for name, v in fields.items() if isinstance(v, str) and v.strip()}
        texts = {name: value for name, value in texts.items() if name not in self._chosen}
        images = [name for name in texts if re.match(cells.IMAGE_REFERENCE, texts[name])]
        short = {re.split("[.:]", name)[-1]: name for name in texts if name not in images}
        worded = best_named("text", short) or [n for n in short if words(n)[-1:] == ["text"]]
        if len(short) == 1 and not images:
            worded = worded or [name for name in short if " " in texts[short[name]]]
        if len(images) == 1:
            mapping["image"] = images[0]
        if len(worded) == 1:
            mapping["text"] = short[worded[0]]
        wanted = platform.options.item or platform.remembered.get("item", platform.item)
        if wanted != platform.item:
            forms = {name: {key(name), key(re.split("[.:]", name)[-1])} for name in fields}
            fitting = [name for name in fields if key(wanted) in forms[name]]
            if not fitting:
                raise self._table.error(
                    f"its items have no field {shown(wanted)}. "
                    f"--item takes one of {listed([platform.item, *fields])}."
                )
            mapping["item"] = wanted if wanted in fitting else fitting[0]

    def _submissions(self) -> Iterator[tuple[int, Submission]]:
        platform = self._platform
        for row, record in self._table.records(platform.needed, platform.columns):
            try:
                submissions = list(platform.submissions(record))
            except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
                cause = f"it has no {error}" if isinstance(error, KeyError) else error
                self._table.reject(
                    row,
                    f"this is not shaped like the rest of a {platform.title} export ({cause}). "
                    "Correct it, or export again.",
                )
                continue
            for submission in submissions:
                if submission.machine and not platform.options.suggestions:
                    platform.tally[_SUGGESTIONS] += 1
                else:
                    yield row, submission

    def _batches(self) -> Iterator[pa.Table]:
        self._platform.tally.clear()
        rows = self._rows()
        while some := list(islice(rows, _BATCH_ROWS)):
            try:
                yield self._batch(some)
            except UnicodeEncodeError:
                if some := list(filter(self._is_text, some)):
                    yield self._batch(some)
        for what, count in self._platform.tally.items():
            self._table.note(f"{what}: {count:,}.")

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        """(row, label, gold, machine, *_TEXTS) for each annotation."""
        question, mapping = self._chosen[0], self._mapping
        id_field = mapping["item"] if mapping["item"] != self._platform.item else None
        text_field, image_field = mapping.get("text"), mapping.get("image")
        previous = None
        for row, one in self._submissions():
            answers, fields = one.answers, one.fields
            if (len(answers) > 1 or question not in answers) and not self._is_asked(row, one):
                continue
            item = one.item
            if id_field:
                item = _UPLOAD_PREFIX.sub("", cells.typed(fields.get(id_field)) or "")
            answer, gold = answers.get(question), one.gold.get(question)
            text, image = fields.get(text_field), fields.get(image_field)  # type: ignore[arg-type]
            if item == previous:  # An item's content is needed only once.
                text = image = None
            previous = item
            if self._pattern:
                answer = Parts({n.split(".", 1)[-1]: answers.get(n) for n in self._chosen})
            parts: Iterable[tuple[Any, RawAnswer, RawAnswer]] = [(item, answer, gold)]
            if isinstance(answer, Parts):
                golds = gold if isinstance(gold, Parts) else {}
                parts = [(f"{item}/{part}", answer[part], golds.get(part)) for part in answer]
                text = image = None
            for item, answer, gold in parts:
                if isinstance(answer, (Unusable, Parts)):
                    what = answer.what if isinstance(answer, Unusable) else "regions"
                    self._table.reject(
                        row,
                        f"the answer to {shown(question)} holds {what}, unlike the others, "
                        "as in another version of the workflow. Remove the row.",
                    )
                    continue
                yield (
                    row, answer, gold, one.machine, item, one.annotator,
                    one.time, one.id, one.rejected, text, image,
                )  # fmt: skip

    def _is_asked(self, row: int, submission: Submission) -> bool:
        """Whether the submission was asked the question. Stops if a second question turns up."""
        answers, questions = submission.answers, self._questions
        if self._wanted is None and (
            new := [n for n in answers if answers[n] and n not in questions]
        ):
            questions.add(row, submission)
            if any(name in questions and not questions.unusable(name) for name in new):
                raise questions.ambiguity()
        if not self._platform.branches or not answers.keys().isdisjoint(self._chosen):
            return True
        self._first_unasked = self._first_unasked or f"{self._table.unit} {row}"
        left_out = f"Submissions without this question, left out (first at {self._first_unasked})"
        self._platform.tally[left_out] += 1
        return False

    def _batch(self, rows: list[tuple[Any, ...]]) -> pa.Table:
        row, label, gold, machine, *texts = zip(*rows, strict=True)
        columns = {"row": arrays.to_arrow(np.array(row, np.int64)), "label": self._labels(label)}
        for name, values in zip(_TEXTS, texts, strict=True):
            if name == "item" or values.count(None) < len(values):
                columns[name] = cells.from_values(values, lists=False)
        if any(gold):
            columns["gold"] = self._labels([self._one_gold(answer) for answer in gold])
        if any(machine):
            columns["machine"] = arrays.to_arrow(np.array(machine))
        return arrays.table(**columns)

    def _labels(self, answers: Any) -> pa.Array:
        if self._form is not AnswerForm.SEVERAL and not any(
            isinstance(one, list) for one in answers
        ):
            labels, joiner = cells.strings(answers), self._platform.joiner
            if (
                joiner
                and self._form is not AnswerForm.FREE_TEXT
                and cells.matches(labels, f".[{joiner}].").any()
            ):
                self._table.note(
                    f"Answers that hold {joiner!r} were each kept as one class. If they are "
                    "several labels, import the file with --kind multilabel."
                )
            return labels
        delimiter = self._mapping.get("delimiter")
        return cells.string_lists(
            [cells.as_set(one, delimiter) if isinstance(one, str) else one for one in answers]
        )

    def _one_gold(self, gold: RawAnswer) -> RawAnswer:
        """A test question that accepts any of several answers has no one known answer."""
        joiner = self._platform.joiner
        if (
            self._form is not AnswerForm.SEVERAL
            and joiner
            and isinstance(gold, str)
            and joiner in gold
        ):
            self._table.note("Test questions that accept several answers were not taken as gold.")
            return None
        return None if isinstance(gold, Unusable | Parts) else gold

    def _is_text(self, row: tuple[Any, ...]) -> bool:
        try:
            "".join(cells.typed(cell) or "" for cell in row).encode()
        except UnicodeEncodeError:
            self._table.reject(row[0], HALF_A_CHARACTER)
            return False
        return True
