"""Windows' file rules, imposed on this process's Python code. Linux says which files are open."""

# ruff: noqa: PTH112, PTH119

import builtins
import errno
import io
import os
import re
import stat
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil

from labelstore import files

_INVALID = re.compile(r'(?i)[<>:"|?*\\\x00-\x1f]|[^.][. ]$|^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)')
_KNOW_WINDOWS = ("filelock", "shutil", "tempfile")
"""These libraries take another way there, so what they do here says nothing."""


def impose(monkeypatch):
    for module, name, rule in [
        (os, "rename", _rename),
        (os, "replace", _replace),
        (os, "unlink", _delete),
        (os, "remove", _delete),
        (os, "mkdir", _name),
        (os, "open", _open_descriptor),
        (os, "fsync", _fsync),
    ]:
        monkeypatch.setattr(module, name, partial(_checked, rule, getattr(module, name)))
    opener = partial(_open, io.open)
    monkeypatch.setattr(io, "open", opener)
    monkeypatch.setattr(builtins, "open", opener)
    # Only here: pathlib would refuse to work if all of Python saw this name.
    monkeypatch.setattr(files, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))


def _checked(rule, call, *arguments, **options):
    rule(*arguments, **options)
    return call(*arguments, **options)


def _open(call, file, mode="r", buffering=-1, encoding=None, *arguments, **options):
    _name(file)
    if "b" not in mode and encoding in (None, "locale"):
        encoding = "cp1252"
    return call(file, mode, buffering, encoding, *arguments, **options)


def _name(path, *_, **__):
    if not isinstance(path, int) and _INVALID.search(os.path.basename(os.fsdecode(path))):
        raise OSError(errno.EINVAL, "Windows: invalid name", path)


def _open_descriptor(path, *_, **__):
    _name(path)
    if os.path.isdir(path) and _caller() not in _KNOW_WINDOWS:
        _deny("a folder cannot be opened", path)


def _fsync(descriptor):
    import fcntl

    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, "Windows: fsync needs a writable descriptor")


def _rename(source, target):
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, "Windows: rename replaces nothing", target)
    _replace(source, target)


def _replace(source, target):
    _name(target)
    _require_closed(source)
    if os.path.isdir(target):
        _deny("a folder cannot be replaced", target)
    _delete(target)


def _delete(path, *, dir_fd=None):
    if dir_fd is not None:
        path = f"/proc/self/fd/{dir_fd}/{path}"
    if os.path.lexists(path) and _caller() != "filelock":
        if not os.lstat(path).st_mode & stat.S_IWUSR:
            _deny("the file is read-only", path)
        _require_closed(path)


def _require_closed(path):
    inside = f"{os.path.realpath(path)}/"
    for process in [psutil.Process(), *psutil.Process().children()]:
        with suppress(psutil.Error, FileNotFoundError, ProcessLookupError):  # it has just ended
            maps = Path(f"/proc/{process.pid}/maps").read_text("utf-8").splitlines()
            mapped = [line.split(maxsplit=5)[-1] for line in maps]
            for file in [*mapped, *(file.path for file in process.open_files())]:
                if f"{file}/".startswith(inside):
                    _deny(f"{file} is open or mapped", path)


def _caller():
    """The package whose code asked."""
    frame = sys._getframe()
    while (package := frame.f_globals["__name__"]) == __name__ or package.startswith("pathlib"):
        frame = frame.f_back
    return package.partition(".")[0]


def _deny(reason, path):
    raise PermissionError(errno.EACCES, f"Windows: {reason}", os.fspath(path))
