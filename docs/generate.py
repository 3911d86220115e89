"""Writes the reference pages that follow from the code: `python docs/generate.py`."""

import inspect
from pathlib import Path

import typer.main

from labelstore.cli import program
from labelstore.settings import Settings, TaskSettings, editing
from labelstore.settings.jobs import JobSettings
from labelstore.store import Store

# These verbs serve the review page and the scheduler, and may change with them.


def commands():
    yield "# Commands\n"
    yield (
        "`labelstore [--store DIR] COMMAND`. Results go to standard output; progress and notes go "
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
        "A store's `labelstore.toml` is written with every setting as a comment, under each of "
        "its first five tasks. Edit it, or call "
        "`store.configure(min_agreement=0.8)`. The views follow a change at the next command, and "
        "the next `run` redoes the steps that it affects. Each line shows the default, or an "
        "example where the default is to do without.\n"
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


def python():
    yield "# Python\n"
    yield (
        "`labelstore.open(DIR)` gives a `Store` with the command line's verbs. Wherever a command "
        "takes a file, its verb also takes a pandas frame or an Arrow table. A store holds no "
        "connection between calls, so there is nothing to close, and threads may share one. "
        "Failures are `labelstore.LabelstoreError`: `InputError`, `UnavailableError` or "
        "`StoreError`, of which `DamageError` is one kind. "
        "For notes and progress bars, set the logger `labelstore` to INFO.\n"
    )
    for name, verb in inspect.getmembers(Store, inspect.isfunction):
        if not name.startswith("_"):
            yield f"## `{name}`\n"
            yield f"`store.{name}({', '.join(_parameters(verb))})`\n"
            yield inspect.getdoc(verb) + "\n"


def _parameters(verb):
    for parameter in list(inspect.signature(verb).parameters.values())[1:]:
        bare = str(parameter.replace(annotation=parameter.empty))
        yield bare if "<" not in bare else f"{parameter.name}=..."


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
