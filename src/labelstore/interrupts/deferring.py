"""Keeping KeyboardInterrupt out of code that takes or frees a lock, or commits.

Python can raise it between any two statements. The usual shape is
`with deferred(), resource, allowed(): work`.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType


class _Gate:
    """Stands in for the process's own signal handlers, and calls them while it is open."""

    def __init__(self) -> None:
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        self.handlers = {int(number): call for number, call in handlers.items() if callable(call)}
        self.is_open = True
        self.raised: BaseException | None = None
        self._waiting: int | None = None

    def receive(self, number: int, frame: FrameType | None) -> None:
        self._waiting = number
        self.deliver()

    def deliver(self) -> None:
        if self.is_open and self._waiting is not None:
            number, self._waiting = self._waiting, None
            try:
                self.handlers[number](number, None)
            except BaseException as error:
                self.raised = error
                raise


_gate: _Gate | None = None


def deferred() -> AbstractContextManager[None]:
    """A block whose interrupt is raised only after it."""
    return _with_gate(is_open=False)


def allowed() -> AbstractContextManager[None]:
    """Within `deferred`: a block that can be interrupted after all."""
    return _with_gate(is_open=True)


@contextmanager
def _with_gate(is_open: bool) -> Iterator[None]:
    global _gate
    if threading.current_thread() is not threading.main_thread():
        yield  # only the main thread is ever interrupted
        return
    is_outermost, gate = _gate is None, _gate or _Gate()
    was_open = gate.is_open
    try:
        gate.is_open, _gate = is_open, gate
        for number in gate.handlers if is_outermost else ():
            signal.signal(number, gate.receive)
        gate.deliver()
        yield
    except Exception:
        if gate.raised:  # DuckDB and others turn an interrupt into an error of their own
            raise gate.raised from None
        raise
    finally:
        if is_outermost:
            _gate = None
            for number, handler in gate.handlers.items():
                signal.signal(number, handler)
        gate.is_open = was_open
        gate.deliver()
