import subprocess
import sys

from tests.support.scheduling import ROOT


def test_kills_and_full_disks_lose_nothing_and_leave_nothing_half_done():
    """A short trial. Its checks are in the script, which forks, and so needs its own process."""
    options = ["--kills", "8", "--full-disks", "4", "--per-action", "2", "--seed", "1"]
    line = [sys.executable, "-m", "tests.faults.kills", *options]
    done = subprocess.run(line, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "| all | 8 | 4 |" in done.stdout
