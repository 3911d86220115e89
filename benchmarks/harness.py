"""What the benchmarks share: finding the data, timing, and printing a table."""

import compileall
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

LABELSTORE = [sys.executable, "-m", "labelstore"]

# As pip does at install. A checkout may otherwise compile its source anew in every process.
compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)


def data(*parts):
    """A path in the folder of public data sets."""
    if "LABELSTORE_DATA" not in os.environ:
        sys.exit("Set LABELSTORE_DATA to the folder of public data sets (see docs/benchmarks.md).")
    return Path(os.environ["LABELSTORE_DATA"]).resolve().joinpath(*parts)


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float

    def __add__(self, later):
        return Cost(self.seconds + later.seconds, max(self.peak_mb, later.peak_mb))


def process_cost(*command):
    """Wall time and peak resident memory of a whole process, which must succeed."""
    start = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def timed(function, *args, **kwargs):
    """The function's result, and the seconds it took."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - start


def print_table(header, rows):
    """Markdown, as docs/benchmarks.md holds it."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
