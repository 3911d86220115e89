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
_CLEAR_LINE_AND_SHOW_CURSOR = "\r\x1b[2K\x1b[?25h"  # a progress bar may still be there

Account = Callable[[list[str], list[str]], str]
"""From the changes that were saved, and those whose saving had begun, to a message."""


class Ending:
    """The first interrupt raises KeyboardInterrupt, so that drafts are removed and runs recorded.

    A kernel or a library may not return in time. A thread then ends the process after `grace`
    seconds, which is safe because every change is whole or absent after `kill -9`.
    """

    current: "Ending | None" = None

    def __init__(self, account: Account | None, grace: float) -> None:
        self.account = account
        """None for a server, to which an interrupt is the normal way to stop."""
        self.changes: list[tuple[tuple[str, ...], threading.Event]] = []
        self.changing = threading.Lock()
        self.reminder: str | None = None
        self._grace, self._signals = grace, set[int]()
        self._is_running, self._was_interrupted = True, False
        self._code: int | None = None
        self._errors = os.dup(2)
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

    def run(self, command: Callable[[], int]) -> int:
        """The command's exit code. Libraries turn an interrupt into errors of every kind."""
        code = INTERRUPTED
        try:
            self.on(signal.SIGINT)
            code = command()
            self._is_running = False
        except BaseException:
            self._is_running = False
            if not self._was_interrupted:
                raise
        # After an interrupt inside `exec`, as in making a dataclass, Python would end itself by the
        # signal and not with our code. Another `exec` clears that.
        exec("")
        with self.changing:
            self._code = self._give_account() if self._was_interrupted and code else code
            return self._code

    def _give_account(self) -> int:
        if self.account is None:
            return 0
        saved = [text for texts, done in self.changes if done.is_set() for text in texts]
        begun = [text for texts, done in self.changes if not done.is_set() for text in texts]
        start = _CLEAR_LINE_AND_SHOW_CURSOR if os.isatty(self._errors) else ""
        message = (
            start + "\n".join(filter(None, [self.account(saved, begun), self.reminder])) + "\n"
        )
        os.write(self._errors, message.encode(sys.stderr.encoding, "backslashreplace"))
        return INTERRUPTED

    def _interrupt(self, *number_and_frame: object) -> None:
        if self._was_interrupted or not self._is_running:
            return
        self._was_interrupted = True
        silence_errors()
        raise KeyboardInterrupt

    def _watch(self) -> None:
        while self._wakeups[0].recv(1)[0] not in self._signals:
            pass
        time.sleep(self._grace)
        self.changing.acquire()  # and never released, so that no change follows the account
        code = self._code
        try:
            code = self._give_account() if code is None else code
        finally:
            os._exit(INTERRUPTED if code is None else code)


def remind(text: str | None) -> None:
    """What the user must do if the command is interrupted from here on."""
    if Ending.current:
        Ending.current.reminder = text


def silence_errors() -> None:
    """Libraries print tracebacks when they are interrupted in a callback or a destructor."""
    if not os.environ.get("LABELSTORE_DEBUG"):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


@contextmanager
def saving(*changes: str) -> Iterator[None]:
    """Around the one call that makes these changes permanent. An interrupt waits for it."""
    with deferred():
        if not (changes and (ending := Ending.current)):
            yield
            return
        entry = (changes, threading.Event())
        with ending.changing:
            ending.changes.append(entry)
        try:
            yield
        except BaseException:
            with ending.changing:
                ending.changes.remove(entry)
            raise
        entry[1].set()
