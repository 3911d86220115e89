"""Finds the top-level folders that the wheel carries inside the package."""

from pathlib import Path


def bundled(name: str) -> Path:
    package = Path(__file__).parent
    installed = package / "_bundled" / name
    return installed if installed.exists() else package.parents[1] / name
