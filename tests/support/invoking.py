"""Commands run within the test's process, for tests of what they print."""

from typer.testing import CliRunner

from labelstore.cli import program


def invoke(store, *arguments):
    """As `stores.command`, without the second that a new process takes. It must succeed."""
    line = ["--store", str(store.folder), *map(str, arguments)]
    done = CliRunner().invoke(program.commands(), line, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done
