"""The process that does a job's work, so that no crash, leak or hang reaches the scheduler."""

from __future__ import annotations

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import IO, Self

from labelstore.scheduler.parts import Failure, JobPart, Tell
from labelstore.settings import cron

_GRACE_SECONDS = 10
"""How long a child may take to record that it was interrupted, before it is killed."""
_GRACE_WHEN_STOPPING = 0.6


class Child:
    """The process starts on first use, and again after a failure that may have harmed it."""

    def __init__(self, folder: Path, stop: Event) -> None:
        self._folder, self._stop = folder, stop
        self._process: subprocess.Popen[bytes] | None = None
        self._answers: SimpleQueue[bytes] = SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._end(_GRACE_WHEN_STOPPING)

    def do(self, part: JobPart, time_limit: str, tell: Tell) -> Failure | None:
        """Raises KeyboardInterrupt once `stop` is set."""
        process = self._process or self._start()
        assert process.stdin is not None
        with suppress(OSError):  # it has died, which the lack of an answer will show
            process.stdin.write(json.dumps(asdict(part)).encode() + b"\n")
        deadline = time.monotonic() + cron.seconds(time_limit)
        while answer := self._answer(deadline):
            message = json.loads(answer)
            if isinstance(message, str):
                tell(message)
                continue
            if message and message["may_pass"]:
                self._end()
            return Failure(**message) if message else None
        self._end()
        if answer is None:
            return Failure(f"Stopped at the job's time_limit of {time_limit}.", may_pass=False)
        return Failure(_how_it_died(process.returncode), may_pass=True)

    def _answer(self, deadline: float) -> bytes | None:
        """Empty if the child died, and None if time ran out."""
        while time.monotonic() < deadline:
            if self._stop.is_set():
                raise KeyboardInterrupt
            with suppress(Empty):
                return self._answers.get(timeout=0.1)
        return None

    def _start(self) -> subprocess.Popen[bytes]:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "labelstore.scheduler", self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            # Ctrl-C goes to the scheduler, which then stops the child.
            process_group=0,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._answers = SimpleQueue()
        Thread(target=_relay, args=(self._process.stdout, self._answers), daemon=True).start()
        return self._process

    def _end(self, grace: float = _GRACE_SECONDS) -> None:
        process, self._process = self._process, None
        if process and process.stdin:
            with process.stdin:
                process.terminate()  # on Windows a kill, which every step must survive anyway
                with suppress(subprocess.TimeoutExpired):
                    process.wait(grace)
                process.kill()
                process.wait()


def _relay(pipe: IO[bytes], answers: SimpleQueue[bytes]) -> None:
    with pipe:
        for line in pipe:
            answers.put(line if line.endswith(b"\n") else b"")
    answers.put(b"")


def _how_it_died(code: int) -> str:
    if code >= 0:
        return f"Its process ended with code {code}."
    memory = ", as happens when memory runs out" if code == -9 else ""
    return f"Its process died ({signal.strsignal(-code)}){memory}."
