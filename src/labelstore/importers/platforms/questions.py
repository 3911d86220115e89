"""Which of an export's questions to read, and what form its answers have."""

import re
from collections import Counter, defaultdict
from fnmatch import fnmatchcase

from labelstore.errors import InputError
from labelstore.importers.names import key, shown
from labelstore.importers.platforms.platform import (
    FreeText,
    MultipleChoice,
    Parts,
    Platform,
    RawAnswer,
    Submission,
    Unusable,
)
from labelstore.protocols.kind import AnswerForm

_LISTED = 40


class QuestionTally:
    """The answers seen so far, by question. Blank answers tell nothing and are not counted."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._submissions = 0
        self._first_row: dict[str, int] = {}
        self._forms: defaultdict[str, Counter[AnswerForm | Unusable]] = defaultdict(Counter)
        self._strings: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def __contains__(self, question: str) -> bool:
        return question in self._forms

    def add(self, row: int, submission: Submission) -> None:
        self._submissions += any(submission.answers.values())
        for question, answer in submission.answers.items():
            for one in answer.values() if isinstance(answer, Parts) else [answer]:
                if one:
                    self._first_row.setdefault(question, row)
                    self._forms[question][_form_of(one)] += 1
                    if isinstance(one, str):
                        self._strings[question][one] += 1

    def matching(self, wanted: str) -> list[str]:
        """The questions that match by full name, or else by pattern, short name or wording."""
        titles, sought = self._platform.titles, key(wanted)
        if wanted in self._forms:
            return [wanted]
        if "*" in wanted:
            return [
                name
                for name in self._forms
                if any(fnmatchcase(short, wanted) for short in _short_names(name))
            ]
        return [
            name
            for name in self._forms
            if sought in map(key, [*_short_names(name), titles.get(name) or name])
        ]

    def choose(self, wanted: str | None) -> list[str]:
        """The one question to read. A pattern may give several, one for each part of an item."""
        if not self._forms:
            raise self._platform.table.error("it holds no answers. Export it again with them.")
        names = list(self._forms) if wanted is None else self.matching(wanted)
        if not names:
            raise self._refusal(f"no question {shown(wanted or '')} has answers in it")
        usable = [name for name in names if not self.unusable(name)]
        if not usable:
            held = ", ".join(f"{shown(name)} holds {self.unusable(name)}" for name in names[:5])
            raise self._platform.table.error(
                f"{held}. Only classes and texts can be imported, not boxes, spans or other marks."
            )
        if wanted is not None and ("*" in wanted or len(usable) == 1):
            return usable
        # A drawing project may have one rarely used comment box, which is not its question.
        if len(usable) == 1 and 2 * self._forms[usable[0]].total() >= self._submissions:
            return usable
        raise self.ambiguity(names)

    def ambiguity(self, names: list[str] | None = None) -> InputError:
        return self._refusal("more than one field could be the answer", names)

    def unusable(self, question: str) -> str | None:
        """What a question's answers mostly are, unless they are classes or texts."""
        form = self._forms[question].most_common(1)[0][0]
        return form.what if isinstance(form, Unusable) else None

    def form(self, questions: list[str]) -> AnswerForm:
        forms = {form for name in questions for form in self._forms[name]}
        if AnswerForm.FREE_TEXT in forms:
            return AnswerForm.FREE_TEXT
        several = AnswerForm.SEVERAL in forms or self._joins_ticks(questions)
        return AnswerForm.SEVERAL if several else AnswerForm.ONE

    def _joins_ticks(self, questions: list[str]) -> bool:
        """Whether the platform's joiner stands between labels, and is not just in the text."""
        if not (joiner := self._platform.joiner):
            return False
        answers = {answer for name in questions for answer in self._strings[name]}
        parts = [part for answer in answers if joiner in answer for part in answer.split(joiner)]
        return all(parts) and 2 * sum(part in answers for part in parts) >= len(parts) > 0

    def _refusal(self, cause: str, names: list[str] | None = None) -> InputError:
        names = sorted(names or self._forms, key=_in_natural_order)
        lines = [f"  {self._described(name)}" for name in names[:_LISTED]]
        if len(names) > _LISTED:
            lines.append(f"  and {len(names) - _LISTED:,} more")
        numbered = Counter(re.sub(r"\d+$", "*", name) for name in names).most_common(1)[0]
        if numbered[1] > 2 and self._platform.packs_items:
            lines.append(f"--question '{numbered[0]}' reads these as separate items.")
        return self._platform.table.error(
            f"{cause}. Pick one with --question:\n" + "\n".join(lines)
        )

    def _described(self, name: str) -> str:
        title = self._platform.titles.get(name)
        heading = f"{repr(name)[1:-1]} ({shown(title)})" if title else repr(name)[1:-1]
        if what := self.unusable(name):
            return f"{heading}: {what}, which cannot be imported"
        examples = ", ".join(shown(text[:30]) for text, _ in self._strings[name].most_common(3))
        first = f"first at {self._platform.table.unit} {self._first_row[name]}"
        return f"{heading}: {first}" + (f", with answers such as {examples}" if examples else "")


def _form_of(answer: RawAnswer) -> AnswerForm | Unusable:
    if isinstance(answer, Unusable):
        return answer
    if isinstance(answer, MultipleChoice) or (isinstance(answer, list) and len(answer) > 1):
        return AnswerForm.SEVERAL
    return AnswerForm.FREE_TEXT if isinstance(answer, FreeText) else AnswerForm.ONE


def _short_names(name: str) -> list[str]:
    """`Answer.colour` may be called `colour`, and `371/T5` may be called `T5`."""
    return [name, re.split("[./:]", name, maxsplit=1)[-1]]


def _in_natural_order(name: str) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
