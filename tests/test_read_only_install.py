"""As in a container: an install that cannot be written, and a user with no name and no home."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import labelstore
from tests.support import pictures
from tests.support.stores import rows, votes

ROOT = Path(__file__).parents[1]
# The user keeps the right to read, since Python itself may be installed in root's home.
AS_A_STRANGER = (
    "setpriv --reuid 54321 --regid 54321 --clear-groups "
    "--inh-caps +dac_read_search --ambient-caps +dac_read_search"
)
COMMANDS = """
from labelstore.cli import program
for line in ["import votes.csv", "attach votes.csv", "run", "report", "export out"]:
    assert not program.commands()(line.split(), standalone_mode=False)
from huggingface_hub.constants import HF_HUB_CACHE
print(program.__file__, HF_HUB_CACHE, sep="\\n")
"""


@pytest.fixture
def tmp_path():
    """One that another user can enter, which pytest's own is not."""
    with TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.mark.skipif(sys.platform != "linux", reason="containers run Linux")
def test_the_main_job_runs_and_leaves_no_code_in_the_shared_temporary_folder(tmp_path):
    install, work, temporary = tmp_path / "install", tmp_path / "work", tmp_path / "tmp"
    for name in ("src", "migrations"):
        shutil.copytree(ROOT / name, install / name, ignore=shutil.ignore_patterns("__pycache__"))
    (work / "labels").mkdir(parents=True)
    temporary.mkdir()
    for folder in (work, work / "labels", temporary):
        folder.chmod(0o777)
    crowd = votes(" ".join(f"i{n}={'xy'[n % 2] * 2}x" for n in range(40)))
    crowd.assign(text=crowd["item"].str.replace("i", "word ")).to_csv(
        work / "votes.csv", index=False
    )
    encoder = pictures.text_encoder(tmp_path / "encoder")
    (work / "labels/labelstore.toml").write_text(
        f"[tasks.default]\ntext_encoder = '{encoder}'\nfolds = 2\n"
    )
    subprocess.run(["chmod", "-R", "a-w", install], check=True)
    subprocess.run(["chmod", "-R", "a+rX", tmp_path], check=True)

    user = AS_A_STRANGER.split() if os.geteuid() == 0 else []
    if user and subprocess.run([*user, "true"]).returncode:
        pytest.skip("root cannot drop its privileges here")
    environment = {"HOME": install / "home", "PYTHONPATH": install / "src", "TMPDIR": temporary}
    done = subprocess.run(
        [*user, sys.executable, "-c", COMMANDS],
        cwd=work,
        env=environment | {"PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    code, downloads = map(Path, done.stdout.splitlines()[-2:])
    assert code.is_relative_to(install) and downloads.is_relative_to(work / "labels")
    store = labelstore.open(work / "labels")
    assert rows(store, "SELECT count(DISTINCT item) FROM predictions") == [(40,)]
    assert [path for path in temporary.rglob("*") if path.is_file()] == []
