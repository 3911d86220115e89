"""Notes and progress bars. Both go to standard error, and only when `log` is set to INFO."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("labelstore")


@contextmanager
def bar(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal while the block runs; yields a function that advances it."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield lambda _steps: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(escape(description), total=total)
        yield lambda steps: progress.advance(task, steps)
