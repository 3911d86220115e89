"""The command line: parse, call the api, print.

Modules here import nothing heavy at the top, so that `--help` is quick.
"""

import sys


def main() -> None:
    try:
        from labelstore.cli import interrupted

        ending = interrupted.ending()
    except KeyboardInterrupt:
        print("Interrupted. Nothing was changed.", file=sys.stderr)
        sys.exit(130)
    sys.exit(ending.run(_command))


def _command() -> int:
    from labelstore.cli import program  # only now, when Ctrl-C is handled

    return program.run()
