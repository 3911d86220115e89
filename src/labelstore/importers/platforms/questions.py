"""Which of an export's questions to read, and what kind of answer it takes."""

import re
from collections import Counter, defaultdict
from fnmatch import fnmatchcase

from labelstore.errors import InputError
from labelstore.importers.names import key, shown
from labelstore.importers.platforms.platform import (
    Answer,
    Parts,
    Platform,
    Submission,
    Text,
    Ticks,
    Unusable,
)

_LISTED = 40


class Questions:
    """The answers seen so far, by question. Blank answers tell nothing and are not counted."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._submissions = 0
        self._first_row: dict[str, int] = {}
        self._shapes: defaultdict[str, Counter[str | Unusable]] = defaultdict(Counter)
        self._strings: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def __contains__(self, question: str) -> bool:
        return question in self._shapes

    def add(self, row: int, submission: Submission) -> None:
        self._submissions += any(submission.answers.values())
        for question, answer in submission.answers.items():
            for one in answer.values() if isinstance(answer, Parts) else [answer]:
                if one:
                    self._first_row.setdefault(question, row)
                    self._shapes[question][_shape(one)] += 1
                    if isinstance(one, str):
                        self._strings[question][one] += 1

    def matching(self, wanted: str) -> list[str]:
        """The questions of this name, else those that end in it, have it as wording, or fit it."""
        titles, sought = self._platform.titles, key(wanted)
        if wanted in self._shapes:
            return [wanted]
        if "*" in wanted:
            return [
                name
                for name in self._shapes
                if any(fnmatchcase(form, wanted) for form in _short_forms(name))
            ]
        return [
            name
            for name in self._shapes
            if sought in map(key, [*_short_forms(name), titles.get(name) or name])
        ]

    def choose(self, wanted: str | None) -> list[str]:
        """One question; or, for a pattern, several that ask the same of an item's parts."""
        if not self._shapes:
            raise self._platform.table.error("it holds no answers. Export it again with them.")
        names = list(self._shapes) if wanted is None else self.matching(wanted)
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
        # A rare aside in a drawing project is not what the project asks.
        if len(usable) == 1 and 2 * self._shapes[usable[0]].total() >= self._submissions:
            return usable
        raise self.ambiguity(names)

    def ambiguity(self, names: list[str] | None = None) -> InputError:
        return self._refusal("more than one field could be the answer", names)

    def unusable(self, question: str) -> str | None:
        """What a question's answers mostly are, unless they are classes or texts."""
        shape = self._shapes[question].most_common(1)[0][0]
        return shape.what if isinstance(shape, Unusable) else None

    def kind(self, questions: list[str]) -> str | None:
        shapes = {shape for name in questions for shape in self._shapes[name]}
        if "text" in shapes:
            return "text"
        return "multilabel" if "several" in shapes or self._joins_ticks(questions) else None

    def _joins_ticks(self, questions: list[str]) -> bool:
        """Whether the platform's joiner stands between labels, and is not just in the text."""
        if not (joiner := self._platform.joiner):
            return False
        answers = {answer for name in questions for answer in self._strings[name]}
        parts = [part for answer in answers if joiner in answer for part in answer.split(joiner)]
        return all(parts) and 2 * sum(part in answers for part in parts) >= len(parts) > 0

    def _refusal(self, cause: str, names: list[str] | None = None) -> InputError:
        names = sorted(names or self._shapes, key=_in_natural_order)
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


def _shape(answer: Answer) -> str | Unusable:
    if isinstance(answer, Unusable):
        return answer
    if isinstance(answer, list):
        return "several" if len(answer) > 1 or isinstance(answer, Ticks) else "one"
    return "text" if isinstance(answer, Text) else "one"


def _short_forms(name: str) -> list[str]:
    """`Answer.colour` may be called `colour`, and `371/T5` may be called `T5`."""
    return [name, re.split("[./:]", name, maxsplit=1)[-1]]


def _in_natural_order(name: str) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
