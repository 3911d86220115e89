"""Writes the reference pages that follow from the code: `python docs/generate.py`."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import typer.main

import labelstore
from labelstore import keywords, results
from labelstore.cli import program
from labelstore.settings import Settings, TaskSettings, editing
from labelstore.settings.jobs import JobSettings
from labelstore.store import Store

# These verbs serve the review page and the scheduler, and may change with them.

ALIASES = {
    "Place": "str | PathLike",
    "Query": "str | sa.Select",
    "Threshold": "float | Mapping[str, float] | None",
}


def commands():
    yield "# Commands\n"
    yield (
        "This page lists every command and option. Each has the form `labelstore [--store DIR] "
        "COMMAND`.\n\n```sh\nlabelstore --store birds import votes.csv\n```\n\n"
        "Results go to standard output; progress and notes go "
        "to standard error. The exit code is 0 on success, 1 when the input must be corrected or "
        "the store is damaged, 2 for a mistyped command, 75 when trying again later may help, and "
        "130 after Ctrl-C.\n"
    )
    yield from _table(
        ["Variable", "Meaning"],
        [
            ("`LABELSTORE_STORE`", "The store, where `--store` is left out. Else `./labels`."),
            ("`LABELSTORE_DATABASE`", "A [PostgreSQL](postgresql.md) address, over the setting."),
            ("`LABELSTORE_DEBUG`", "Set to 1 to see a failure's traceback."),
        ],
    )
    yield from _commands(typer.main.get_command(program.commands()), [])


def _commands(group, path):
    for name, command in group.commands.items():
        options = [option for option in command.params if option.param_type_name == "option"]
        arguments = [a.metavar or a.name.upper() for a in command.params if a not in options]
        yield f"## `{' '.join([*path, name, *arguments])}`\n"
        yield inspect.cleandoc(command.help) + "\n"
        if options:
            rows = [(f"`{_usage(option)}`", option.help or "") for option in options]
            yield from _table(["Option", "Meaning"], rows)
        if hasattr(command, "commands"):
            yield from _commands(command, [*path, name])


def _usage(option):
    flag = " / ".join([*option.opts[:1], *option.secondary_opts])
    return flag if option.is_flag else f"{flag} {option.metavar or option.name.upper()}"


def settings():
    yield "# Settings\n"
    yield (
        "This page lists every setting of a store's `labelstore.toml`. You can edit that file, "
        "which lists them as comments, or call `store.configure(min_agreement=0.8)`.\n\n"
        "```toml\n[tasks.default]\nmin_agreement = 0.8\n```\n\n"
        "The views follow a change at the next command, and the next `run` repeats the steps that "
        "it affects. Each line below shows the default, or an example where there is none.\n"
    )
    for title, model in [
        ("The store: above the first `[...]` line", Settings),
        ("A task: under `[tasks.NAME]`", TaskSettings),
        ("A scheduled job: under `[jobs.NAME]`", JobSettings),
    ]:
        yield f"## {title}\n"
        rows = [
            (f"`{name}`" if "\n" in line else f"`{line}`", field.description)
            for name, field in model.model_fields.items()
            if field.description and (line := editing.example(name, field))
        ]
        yield from _table(["Setting", "Meaning"], rows)


PYTHON_OPENING = """\
# Python

This page shows how to use labelstore from a notebook or a program, and then lists every call.

To get labels from a frame of votes, make one call. It needs no store and writes no file.

```python
import labelstore
import pandas as pd

votes = pd.read_csv("votes.csv")  # item, annotator, label; or crowd-kit's task, worker, label
result = labelstore.aggregate(votes)
print(result.items[["label", "confidence"]])
print(result.annotators["spam_score"], result.quality["alpha"])
```

To keep the votes, train models and review labels, open a store. It has the command line's verbs.

```python
store = labelstore.open("labels")
store.import_(votes)  # or a path, or an Arrow table
store.run()
doubtful = store.sql("SELECT item, label FROM item_quality ORDER BY confidence LIMIT 10")
train = store.frame("train", min_agreement=0.6)
```

A store holds no connection between calls, so there is nothing to close, and threads may share one.
`task` may be left out while the store has only one. The keywords of a verb mean what the
[command's options](commands.md) of the same names mean, and those of `configure` are the
[settings](settings.md). For notes and progress bars, set the logger `labelstore` to INFO.

Every failure is a `labelstore.LabelstoreError`: an `InputError` if something given must be
corrected, an `UnavailableError` if trying again may help, or a `StoreError`, of which
`DamageError` is one kind.
"""


def python():
    yield PYTHON_OPENING
    yield "## Functions\n"
    for function in (labelstore.aggregate, labelstore.open):
        yield from _call("labelstore", function)
    yield "## Verbs of a store\n"
    for name, verb in vars(Store).items():
        if inspect.isfunction(verb) and not name.startswith("_"):
            yield from _call("store", verb)
    yield "## Results\n"
    yield "Each of these types can be imported from `labelstore`.\n"
    types = [vars(results)[name] for name in results.__all__ if name != "Store"]
    rows = [(f"`{each.__name__}`", ", ".join(map("`{}`".format, _fields(each)))) for each in types]
    yield from _table(["Type", "Attributes"], rows)


def _call(owner, function):
    signature = inspect.signature(function)
    parts = []
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and not any(p[0] == "*" for p in parts):
            parts.append("*")
        if parameter.kind is parameter.VAR_KEYWORD:
            passed_on = keywords.passed_on(function).items()
            parts += [f"{name}: {_type(kind)} = ..." for name, kind in passed_on]
        elif parameter.name != "self":
            star = "*" * (parameter.kind is parameter.VAR_POSITIONAL)
            default = "..." if callable(parameter.default) else repr(parameter.default)
            value = "" if parameter.default is parameter.empty else f" = {default}"
            parts.append(f"{star}{parameter.name}: {_type(parameter.annotation)}{value}")
    yield f"### `{function.__name__}`\n"
    returns = _type(signature.return_annotation)
    yield f"`{owner}.{function.__name__}({', '.join(parts)}) -> {returns}`\n"
    yield inspect.getdoc(function) + "\n"


def _type(annotation):
    """With aliases spelled out, and without the modules' names."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    for alias, meaning in ALIASES.items():
        text = re.sub(rf"\b{alias}\b", meaning, text)
    text = re.sub(r"Optional\[(.*)\]", r"\1 | None", text)
    return re.sub(r"\b(collections\.abc|typing|os)\.", "", text)


def _fields(result):
    names = [*(name for base in result.__mro__[::-1] for name in inspect.get_annotations(base))]
    names += [name for name, x in vars(result).items() if isinstance(x, property | cached_property)]
    return [name for name in names if not name.startswith("_")]


def _table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
    yield ""


def pages():
    here = Path(__file__).parent
    return {
        here / f"{page.__name__}.md": "\n".join(page()) for page in (commands, settings, python)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
