"""Running a command: the process's set-up, and errors as messages and exit codes."""

import atexit
import gc
import io
import logging
import os
import sys

import typer

from labelstore.cli import windows
from labelstore.cli.app import app
from labelstore.errors import LabelstoreError, UnavailableError
from labelstore.progress import log

_ORDER = (
    "demo", "import", "attach", "detach", "gold", "run", "sql", "export", "review", "decide",
    "queue", "verdicts", "explain", "compare", "report", "status", "runs", "schedule", "copy",
    "verify",
)  # fmt: skip
TRY_AGAIN = 75
"""EX_TEMPFAIL: the exit code of a failure that may pass, such as a full disk."""


def commands() -> typer.Typer:
    """The application, to which each module adds its commands as it loads."""
    from labelstore.cli import (  # noqa: F401
        comparing,
        content,
        copying,
        curating,
        demo,
        explaining,
        exporting,
        importing,
        querying,
        reviewing,
        running,
        scheduling,
        tasks,
        verifying,
        watching,
    )

    place = {name: index for index, name in enumerate(_ORDER)}
    app.registered_commands.sort(key=lambda command: place.get(command.name or "", len(place)))
    return app


def run() -> int:
    """The command in `sys.argv`, to its exit code."""
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    windows.use_utf8()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a label's letters
    # Libraries make a million objects as they load. Searching those for cycles over and over, and
    # once more at exit, would take a fifth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Arrow's own allocator clears whole huge pages for buffers that a command uses only once.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # torch's threads would spin while they wait, which on a busy machine made training 7x slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        commands()(prog_name="labelstore", windows_expand_args=False)
    except SystemExit as end:
        return int(end.code or 0)
    except Exception as error:
        if os.environ.get("LABELSTORE_DEBUG"):
            raise
        from labelstore.cli.output import printable

        print(f"Error: {printable(_message(error))}", file=sys.stderr)
        return TRY_AGAIN if isinstance(error, UnavailableError | OSError | MemoryError) else 1
    return 0


def _message(error: Exception) -> str:
    if isinstance(error, LabelstoreError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The machine ran out of memory. What was committed is safe."
    from labelstore.plugins import packages_in_use

    culprits = " or ".join([*sorted(packages_in_use), "labelstore"])
    return (
        f"{type(error).__name__}: {error}\nThis is a fault in {culprits}. What was committed is "
        "safe. Set LABELSTORE_DEBUG=1 and run the command again to see where it happened."
    )
