"""How kernels are compiled and spread over threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Shard = TypeVar("Shard")
Result = TypeVar("Result")


def kernel(function: Function) -> Function:
    """Compile with Numba on first use, cache the result on disk, and run without the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def in_threads(work: Callable[[Shard], Result], shards: Iterable[Shard]) -> list[Result]:
    """Results in the shards' order. Cut shards by the data alone, so that sums repeat anywhere."""
    shards = list(shards)
    if len(shards) == 1:  # on a small task, starting a thread would take longer than the work
        return [work(shards[0])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, shards))
