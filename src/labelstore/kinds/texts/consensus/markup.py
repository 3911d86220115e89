"""Whether merging votes has broken a pair of brackets, quotes or tags."""

import re

ANY_MARK = r"""[][(){}<>«»“”"⟦⟧⟨⟩（）「」『』【】]"""
"""A pattern for Python and Arrow alike. A text without a match is balanced."""

_OPENER = dict(zip(')]}>»”"⟧⟩）」』】', '([{<«“"⟦⟨（「『【', strict=True))
_MARK = re.compile(
    rf"(?P<bracket>[\[<])(?P<closes>/?)(?P<name>\w+)(?:[ =][^][<>]*)?[]>]|{ANY_MARK}"
)


def unmatched(texts: list[str]) -> list[list[str]]:
    """Per text of one item: the marks that are left once nested pairs are taken out.

    `[u]` is a tag only if some text has `[/u]`, so that `[illegible]` and `<br>` stand alone.
    """
    marks = [list(_MARK.finditer(text)) for text in texts]
    tags = {mark["bracket"] + mark["name"] for found in marks for mark in found if mark["closes"]}
    return [_unmatched(found, tags) for found in marks]


def _unmatched(marks: list[re.Match[str]], tags: set[str]) -> list[str]:
    stack: list[str] = []
    for mark in marks:
        if not mark["name"]:
            left, opener = mark[0], _OPENER.get(mark[0])
        elif (tag := mark["bracket"] + mark["name"]) in tags:
            left, opener = (mark[0], tag) if mark["closes"] else (tag, None)
        else:
            continue
        if stack and stack[-1] == opener:
            stack.pop()
        else:
            stack.append(left)
    return stack
