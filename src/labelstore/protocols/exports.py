"""What a kind says about its labels in exports."""

from typing import Protocol


class Exports(Protocol):
    pass
