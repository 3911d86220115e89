import random
import signal
import subprocess
import sys
import threading
import time

import pytest

from labelstore import interrupts
from tests.faults.interrupts import Trial
from tests.support.stores import rows, simulated

IN_A_KERNEL = """
import hashlib, sys
from labelstore import interrupts
from labelstore.cli import interrupted

def command():
    with interrupts.saving("the first change"):
        pass
    with interrupts.saving("the second change"):
        print(flush=True)
        hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)  # for minutes, deaf to signals

sys.exit(interrupted.ending().run(command))
"""
IN_EXEC = """
import signal, sys
from labelstore.cli import interrupted

def command():
    try:
        exec("signal.raise_signal(2)")
    except KeyboardInterrupt:
        return 130  # as Typer does

signal.signal(2, signal.SIG_DFL)
sys.exit(interrupted.ending().run(command))
"""


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return Trial(tmp_path_factory.mktemp("interrupts"), seed=0)


@pytest.mark.parametrize(
    "command",
    ["classes merge ash elm --task trees", "export out --task trees", "copy out", "schedule"],
)
def test_an_interrupted_command_says_truly_what_it_saved(trial, command):
    """A sample of the interrupt trial, which has the checks."""
    endings = [trial.run(command, at_a_write=at_a_write) for at_a_write in (True, False, True)]
    assert set(endings) != {"finished"}


def test_a_command_that_cannot_be_interrupted_is_ended_all_the_same():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    code = f"import signal; signal.signal(2, signal.SIG_DFL)\n{IN_A_KERNEL}"
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            told = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert told.index("Saved:") < told.index("first") < told.index("Being") < told.index("second")


def test_an_interrupt_inside_exec_still_ends_with_our_code(tmp_path):
    (tmp_path / "program.py").write_text(IN_EXEC)
    done = subprocess.run([sys.executable, "-m", "program"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 130


@pytest.fixture
def ctrl_c():
    """Also where the tests run as a background job, which ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_an_interrupt_waits_for_a_deferred_block(ctrl_c):
    reached = []
    with pytest.raises(KeyboardInterrupt), interrupts.deferred():
        ctrl_c()
        reached.append("after the signal")
        with interrupts.allowed():
            reached.append("allowed")
    assert reached == ["after the signal"]


def test_an_interrupted_verb_leaves_a_notebook_no_lock_to_wait_for(duck_store, ctrl_c):
    duck_store.import_(simulated())
    duck_store.run("aggregate")
    started = time.monotonic()
    duck_store.run("aggregate", force=True)
    seconds, draw, kept = time.monotonic() - started, random.Random(0), []
    main = threading.main_thread().ident
    for _ in range(15):
        timer = threading.Timer(
            draw.uniform(0, seconds), signal.pthread_kill, [main, signal.SIGINT]
        )
        with pytest.raises(KeyboardInterrupt) as raised:
            timer.start()
            duck_store.run("aggregate", force=True)
            time.sleep(30)
        kept.append(raised)  # a notebook keeps the traceback, and so whatever its frames hold
    duck_store.run("aggregate", force=True)
    assert rows(duck_store, "SELECT count(*) FROM item_quality") == [(60,)]
