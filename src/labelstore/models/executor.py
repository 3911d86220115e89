"""Where independent pieces of model work run."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

Shared = TypeVar("Shared")
Piece = TypeVar("Piece")
Result = TypeVar("Result")


class Executor(Protocol):
    def map(
        self,
        work: Callable[[Shared, Piece], Result],
        shared: Shared,
        pieces: Sequence[Piece],
        *,
        gpu: bool = False,
    ) -> Iterator[Result]:
        """`work(shared, piece)` for each piece, in the pieces' order.

        `work` is a module-level function of plain data that never touches the database, so it may
        run anywhere, and twice. `shared` is large and travels to each worker once. `gpu` says
        that the work gains from one.
        """


class Local:
    """One piece after another in this process; torch spreads each over the cores."""

    def map(
        self,
        work: Callable[[Shared, Piece], Result],
        shared: Shared,
        pieces: Sequence[Piece],
        *,
        gpu: bool = False,
    ) -> Iterator[Result]:
        return (work(shared, piece) for piece in pieces)
