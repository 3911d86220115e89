"""A job's child process. Each line in or out is JSON.

It reads a part of a job, writes strings that report progress, and then writes a failure or null.
"""

import json
import logging
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from labelstore import interrupts
from labelstore.progress import log
from labelstore.scheduler.parts import JobPart


def main(folder: Path) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # keeps models' prints out of the replies
    # On Windows, loading SciPy's libraries hangs while a thread is reading standard input.
    orders = os.fdopen(os.dup(sys.stdin.fileno()))
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    parts: SimpleQueue[JobPart | None] = SimpleQueue()

    def answer(message: object) -> None:
        print(json.dumps(message), file=answers, flush=True)

    def stop(*signal_and_frame: object) -> None:
        parts.put(None)  # in case a library turns the interrupt into an error of its own
        interrupts.silence_errors()
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, stop)
    Thread(target=_listen, args=(orders, parts), daemon=True).start()
    while part := parts.get():
        failure = part.do(folder, answer)
        answer(failure and asdict(failure))


def _listen(orders: Iterable[str], parts: SimpleQueue[JobPart | None]) -> None:
    for line in orders:
        parts.put(JobPart(**json.loads(line)))
    os._exit(1)  # the scheduler was killed, and no job may outlive the lock that it held


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main(Path(sys.argv[1]))
    sys.stdout.flush()
    os._exit(128 + signal.SIGTERM)  # Python cannot shut down while a thread reads its input
