"""Taking turns at a DuckDB file, which only one process can have open.

None of this may be interrupted halfway, so callers defer interrupts. Only waiting allows them.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from labelstore import interrupts

_TRY_EVERY, _WATCH_EVERY = 0.005, 0.01


@contextmanager
def file_lock(path: Path, wait: bool) -> Iterator[bool]:
    """Yields whether it was acquired. Any thread may release it."""
    lock = FileLock(path, thread_local=False)
    try:
        while True:
            with suppress(Timeout):
                lock.acquire(blocking=False)
            if lock.is_locked or not wait:
                break
            with interrupts.allowed():
                time.sleep(_TRY_EVERY)
        yield lock.is_locked
    finally:
        lock.release()


class KeptTurn:
    """A turn that is kept between sessions, for as long as nobody else wants one.

    Opening the file, and folding its log in on closing, cost more than a decision or a small step.
    """

    def __init__(
        self,
        take_turn: Callable[[], AbstractContextManager[object]],
        is_wanted: Callable[[], bool],
        idle_seconds: float,
    ) -> None:
        self._take_turn, self._is_wanted, self._idle_seconds = take_turn, is_wanted, idle_seconds
        self._in_use = threading.Lock()
        self._held: ExitStack | None = None
        self._last_used = 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The turn that is held already, unless another waits for it; or else a new one."""
        with self._in_use:
            if self._held and self._is_wanted():
                self._let_go()
            if not self._held:
                held = ExitStack()
                held.enter_context(self._take_turn())
                self._held = held
                threading.Thread(target=self._watch, args=[held], daemon=True).start()
            try:
                yield
            except BaseException:
                self._let_go()  # after a failed write, DuckDB must be opened anew
                raise
            finally:
                self._last_used = time.monotonic()

    def close(self) -> None:
        with self._in_use:
            self._idle_seconds = 0  # for a thread that asks for a turn just now
            self._let_go()

    def _watch(self, held: ExitStack) -> None:
        while self._held is held:
            time.sleep(_WATCH_EVERY)
            with self._in_use:
                if time.monotonic() - self._last_used > self._idle_seconds or self._is_wanted():
                    self._let_go()

    def _let_go(self) -> None:
        held, self._held = self._held, None
        if held:
            held.close()
