"""Ending a process promptly after an interrupt, and saying what it had saved."""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from labelstore.interrupts.deferring import deferred

INTERRUPTED = 130
"""The exit code that shells give to Ctrl-C."""
_CLEAR_LINE_AND_SHOW_CURSOR = "\r\x1b[2K\x1b[?25h"

Account = Callable[[list[str], list[str]], str]
"""From the changes that were saved, and those whose saving had begun, to a message."""


class Ending:
    """The first interrupt raises KeyboardInterrupt, so that drafts are removed and runs recorded.

    A kernel or a library may not return in time. A thread then ends the process after `grace`
    seconds, which is safe because every change survives `kill -9`.
    """

    current: "Ending | None" = None

    def __init__(self, account: Account | None, grace: float) -> None:
        self._account, self._grace = account, grace
        self._signals: set[int] = set()
        self._code: int | None = None
        self._errors = os.dup(2)
        self.lock = threading.Lock()
        self.changes: list[tuple[tuple[str, ...], threading.Event]] = []
        self.was_interrupted = False
        self._wakeups = socket.socketpair()
        self._wakeups[1].setblocking(False)
        signal.set_wakeup_fd(self._wakeups[1].fileno(), warn_on_full_buffer=False)
        threading.Thread(target=self._watch, daemon=True).start()
        Ending.current = self

    def on(self, number: signal.Signals) -> None:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as a shell sets for background jobs
            self._signals.add(number)
            # As Python shuts down, it would let the signal kill a command that has succeeded.
            atexit.register(signal.signal, number, signal.SIG_IGN)
            signal.signal(number, self._interrupt)

    def expect(self) -> None:
        """For a server, to which an interrupt is the normal way to stop."""
        self._account = None

    def conclude(self, code: int) -> int:
        """The exit code, for a command that has returned or raised with this one."""
        with self.lock:
            return self._concluded(code) if self.was_interrupted and code else self._keep(code)

    def _keep(self, code: int) -> int:
        self._code = code
        return code

    def _concluded(self, code: int = INTERRUPTED) -> int:
        if self._code is not None:
            return self._code
        if self._account is None:
            return self._keep(0)
        saved = [text for texts, done in self.changes if done.is_set() for text in texts]
        begun = [text for texts, done in self.changes if not done.is_set() for text in texts]
        start = _CLEAR_LINE_AND_SHOW_CURSOR if os.isatty(self._errors) else ""
        message = f"{start}{self._account(saved, begun)}\n"
        os.write(self._errors, message.encode(sys.stderr.encoding, "backslashreplace"))
        return self._keep(INTERRUPTED)

    def _interrupt(self, *number_and_frame: object) -> None:
        if self.was_interrupted or self._code is not None:
            return
        self.was_interrupted = True
        if not os.environ.get("LABELSTORE_DEBUG"):
            # Libraries print tracebacks when they are interrupted in a callback or a destructor.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        raise KeyboardInterrupt

    def _watch(self) -> None:
        while self._wakeups[0].recv(1)[0] not in self._signals:
            pass
        time.sleep(self._grace)
        self.lock.acquire()  # and never released, so that no change begins after the account
        try:
            self._concluded()
        finally:
            os._exit(INTERRUPTED if self._code is None else self._code)


@contextmanager
def saving(*changes: str) -> Iterator[None]:
    """Around the one call that makes these changes permanent. An interrupt waits for it."""
    with deferred():
        if not (changes and (ending := Ending.current)):
            yield
            return
        entry = (changes, threading.Event())
        with ending.lock:
            ending.changes.append(entry)
        try:
            yield
        except BaseException:
            with ending.lock:
                ending.changes.remove(entry)
            raise
        entry[1].set()
