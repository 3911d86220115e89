"""The keywords that verbs pass on, typed so that editors complete them, and checked when called."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from difflib import get_close_matches
from functools import cache, wraps
from typing import Any, Literal, ParamSpec, TypedDict, TypeVar, get_args

from labelstore.errors import KeywordError

Threshold = float | Mapping[str, float] | None
"""For every split, or for those named."""

Given = ParamSpec("Given")
Result = TypeVar("Result")


class TableKeywords(TypedDict, total=False):
    item: str | None
    encoding: str | None
    sheet: str | None
    skip_bad: bool


class GoldKeywords(TableKeywords, total=False):
    label: str | None
    delimiter: str | None
    case: Literal["fold", "keep"] | None
    dry_run: bool


class ImportKeywords(GoldKeywords, total=False):
    kind: str | None
    format: str | None
    annotator: str | None
    time: str | None
    gold: str | None
    classes: Sequence[object] | str | None
    source: Literal["human", "machine"] | None
    question: str | None
    workflow: str | None
    annotators: str | None
    annotator_from_file: bool
    suggestions: bool
    dates: Literal["day-first", "month-first"] | None
    rows: Literal["new", "cumulative"] | None


class FrameKeywords(TypedDict, total=False):
    item: Hashable | None
    annotator: Hashable | None
    label: Hashable | None
    time: Hashable | None
    classes: Sequence[object] | None
    case: Literal["fold", "keep"] | None
    format: str | None
    annotators: str | None
    delimiter: str | None
    dates: Literal["day-first", "month-first"] | None
    skip_bad: bool


class AttachKeywords(TableKeywords, total=False):
    image: str | None
    text: str | None
    features: str | None
    group: str | None
    split: str | None
    predictions: str | None
    out_of_sample: bool


class SelectionKeywords(TypedDict, total=False):
    min_agreement: Threshold
    min_votes: Threshold
    where: str | None
    labels: str | None
    content: bool


class SettingKeywords(TypedDict, total=False):
    method: str
    min_agreement: Threshold
    min_votes: Threshold
    labels: str
    split: str
    split_seed: int
    split_ratios: Sequence[float]
    count_machine_votes: bool
    count_uncertain_votes: bool
    fold_case: bool
    fold_punctuation: bool
    model: str
    model_size: str
    epochs: int
    folds: int
    ensemble: str
    model_seed: int
    head_items: int
    keep_models: int
    promote: str
    flag_method: str
    min_suspicion: float
    many_votes: int
    content: str
    image_encoder: str
    image_side: int
    text_encoder: str


@cache
def passed_on(verb: Callable[..., Any]) -> dict[str, Any]:
    """The types of the keywords in the verb's `**options: Unpack[...]`, by name."""
    for parameter in inspect.signature(verb).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            (keywords,) = get_args(eval(parameter.annotation, inspect.unwrap(verb).__globals__))
            return dict(keywords.__annotations__)
    return {}


def checked(verb: Callable[Given, Result]) -> Callable[Given, Result]:
    """Refuses an unknown keyword before any work is done, and names the nearest known one."""

    @wraps(verb)
    def checking(*arguments: Given.args, **keywords: Given.kwargs) -> Result:
        for name in keywords:
            if name not in (known := _keywords(verb)):
                close = get_close_matches(name, known, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"It takes: {', '.join(known)}."
                raise KeywordError(f"{verb.__name__}() has no keyword {name!r}. {hint}")
        return verb(*arguments, **keywords)

    return checking


@cache
def _keywords(verb: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(verb).parameters.values()
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    return [name for name in [*named, *passed_on(verb)] if name != "self"]
