"""manifest.json lists the files of an export. A later export may replace only those."""

import hashlib
import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from labelstore import __version__
from labelstore.files import flush

NAME = "manifest.json"
MORE_FILES = "checksums.sha256"
"""Lists the files in subfolders, which may be millions, as `sha256sum --check` reads them."""


def write(folder: Path, facts: dict[str, Any]) -> dict[str, Any]:
    """Write a manifest of these facts and the folder's files, and flush every file to disk."""
    nested = sorted(name for name in files_in(folder) if "/" in name)
    if nested:
        with ThreadPoolExecutor(8) as pool, (folder / MORE_FILES).open("wb") as listing:
            for start in range(0, len(nested), 1_000):
                names = nested[start : start + 1_000]
                sums = pool.map(lambda name: _flush_and_hash(folder / name), names)
                listing.writelines(f"{s}  {n}\n".encode() for s, n in zip(sums, names, strict=True))
    files = {
        path.name: {"bytes": path.stat().st_size, "sha256": _flush_and_hash(path)}
        for path in sorted(folder.iterdir())
        if path.is_file()
    }
    manifest = {"labelstore": __version__, **facts, "files": files}
    (folder / NAME).write_bytes(f"{json.dumps(manifest, indent=2, ensure_ascii=False)}\n".encode())
    flush(folder / NAME)
    for subfolder, _, _ in os.walk(folder):
        flush(Path(subfolder))
    return manifest


def listed(folder: Path) -> set[str]:
    """The files that a folder's manifest lists. The set is empty if there is no manifest."""
    try:
        manifest = json.loads((folder / NAME).read_bytes())
        names = {NAME, *manifest["files"]} if "labelstore" in manifest else set()
        if MORE_FILES in names and (folder / MORE_FILES).exists():
            lines = (folder / MORE_FILES).read_bytes().decode().splitlines()
            names.update(line.partition("  ")[2] for line in lines)
    except (FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError):
        return set()
    return names


def files_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """Paths from the folder, with slashes. A link is a file, and is not followed."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from files_in(folder / entry.name, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def _flush_and_hash(path: Path) -> str:
    flush(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
