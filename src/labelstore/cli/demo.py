"""`demo`."""

import os
import shlex
import sys
from pathlib import Path
from shutil import which

import typer

import labelstore
from labelstore.cli.app import app
from labelstore.cli.output import note, say, show_table
from labelstore.cli.running import show_run

FOLDER = "demo-labels"

_MEANINGS = {
    "one vote": "a single annotator's",
    "majority vote": "the usual way",
    "label": "votes, weighted by each annotator's skill",
    "assisted_label": "votes and models together",
}


@app.command("demo")
def demo(context: typer.Context) -> None:
    """Run the whole loop on bundled digits and a simulated crowd, in ./demo-labels."""
    folder = str(context.obj or os.environ.get("LABELSTORE_STORE") or FOLDER)
    note("scikit-learn's 1,797 handwritten digits get 3 votes each from a simulated crowd.")
    from labelstore.demo import run

    gains = run(labelstore.open(folder), show_run)
    say("\nHow often the simulated crowd's labels match the truth, which the store never saw:\n")
    rows = [(name, f"{share:.1%}", _MEANINGS[name]) for name, share in gains.accuracy.items()]
    show_table(["labels", "right", "from"], rows)
    say(
        f"\nOf the top {gains.n_top_flags} flags, {gains.n_top_flags_wrong} are truly wrong labels."
    )

    command = shlex.join([_program(), "--store", folder])
    say("\nTry next:")
    say(f'  {command} sql "SELECT * FROM flags ORDER BY score DESC LIMIT 10"')
    say(f"  {command} review")
    say(f"  {command} export demo-export --labels assisted")


def _program() -> str:
    """Under `make demo` the environment is not active, so the command is not on the path."""
    installed = Path(sys.executable).with_name("labelstore")
    return (
        "labelstore"
        if which("labelstore")
        else str(installed).removeprefix(f"{Path.cwd()}{os.sep}")
    )
