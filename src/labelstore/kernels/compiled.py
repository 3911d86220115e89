"""How kernels are compiled and spread over threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Piece = TypeVar("Piece")
Result = TypeVar("Result")


def kernel(function: Function) -> Function:
    """Compile with Numba on first use, cache the result on disk, and run without the GIL."""
    compiled = partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        return cast(Function, compiled(cache=True))
    except RuntimeError:
        # Neither the install, the home folder nor NUMBA_CACHE_DIR is writable. A cache in the
        # shared temporary folder would let other users plant code, so each process compiles anew.
        return cast(Function, compiled())


def in_threads(work: Callable[[Piece], Result], shards: Iterable[Piece]) -> list[Result]:
    """Results in the shards' order. For sums to repeat, the cuts must depend only on the data."""
    shards = list(shards)
    if len(shards) == 1:  # on a small task, starting a thread would take longer than the work
        return [work(shards[0])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, shards))
