"""The executor that spreads work over a Dask cluster. Dask loads only when there is work."""

from __future__ import annotations

import logging
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from threading import Lock
from typing import Any

from labelstore import __version__
from labelstore.errors import InputError, UnavailableError
from labelstore.models.executor import Piece, Result, Shared

Resources = dict[str, int]

_GPU = {"GPU": 1}
_CONNECT_SECONDS = 3
_one_at_a_time = Lock()
"""torch seeds one generator for the process, so two pieces at once would not repeat."""


@dataclass(frozen=True)
class Cluster:
    address: str
    patience: int
    """Seconds to wait while it has no worker."""

    def check(self) -> None:
        with self._client():
            pass

    def map(
        self,
        work: Callable[[Shared, Piece], Result],
        shared: Shared,
        pieces: Sequence[Piece],
        *,
        gpu: bool = False,
    ) -> Iterator[Result]:
        if not pieces:
            return
        with self._client() as client:
            workers = self._workers(client, {})
            needs = _GPU if gpu and any(_has(worker, _GPU) for worker in workers) else {}
            # Submitted as a task, because scattered data is lost with the workers that hold it.
            common = client.submit(_unpacked, __version__, _packed((work, shared)), pure=False)
            futures = [
                client.submit(_perform, common, _packed(piece), resources=needs, pure=False)
                for piece in pieces
            ]
            while futures:
                yield pickle.loads(self._result(client, futures.pop(0), needs))

    def _result(self, client: Any, future: Any, needs: Resources) -> bytes:
        while not future.done():
            try:
                future.exception(timeout=1)
            except TimeoutError:
                self._workers(client, needs)
        return bytes(future.result())

    def _workers(self, client: Any, needs: Resources) -> list[dict[str, Any]]:
        """The workers with these resources. Dask itself would wait for one for ever."""
        deadline = time.monotonic() + self.patience
        while time.monotonic() < deadline:
            try:
                workers = client.sync(client.scheduler.identity, n_workers=-1)["workers"].values()
            except (OSError, AttributeError):  # a client that gave up has no `scheduler`
                raise CancelledError from None
            if able := [worker for worker in workers if _has(worker, needs)]:
                return able
            time.sleep(0.5)
        raise UnavailableError(
            f"The Dask cluster at {self.address} had no {'GPU worker' if needs else 'worker'} for "
            f"{self.patience} s. Start one with `dask worker`, or raise the setting cluster_wait."
        )

    @contextmanager
    def _client(self) -> Iterator[Any]:
        if find_spec("distributed") is None:
            raise InputError("A cluster needs an extra: pip install 'labelstore[cluster]'.")
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError

        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks
        try:
            client = Client(self.address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"The cluster's address must look like tcp://host:8786, not {self.address!r}: "
                f"{error}."
            ) from None
        except OSError:
            raise UnavailableError(
                f"No Dask scheduler answered at {self.address} within {_CONNECT_SECONDS} s. "
                "Check the address and the scheduler, or run here with --cluster local."
            ) from None
        try:
            with client:
                yield client
        except KilledWorker:
            raise UnavailableError(
                f"One piece of work ended every worker at {self.address} that tried it, as happens "
                "when memory runs out. See the workers' logs, or run here with --cluster local."
            ) from None
        except (CancelledError, CommClosedError):
            raise UnavailableError(
                f"The Dask scheduler at {self.address} went away. Start it, and run again."
            ) from None


def _has(worker: dict[str, Any], needs: Resources) -> bool:
    return all(worker["resources"].get(name, 0) >= amount for name, amount in needs.items())


def _packed(value: object) -> bytes:
    """Bytes are opaque to Dask, which would search lists, tuples and dataclasses for tasks."""
    import cloudpickle  # type: ignore[import-untyped]

    return bytes(cloudpickle.dumps(value, protocol=pickle.HIGHEST_PROTOCOL))


@dataclass(frozen=True)
class _Common:
    work: Callable[[Any, Any], Any]
    shared: Any


def _unpacked(release: str, common: bytes) -> _Common:
    if release != __version__:
        raise InputError(
            f"A worker has labelstore {__version__}, and this is {release}. Install one release."
        )
    return _Common(*pickle.loads(common))


def _perform(common: _Common, piece: bytes) -> bytes:
    with _one_at_a_time:
        return _packed(common.work(common.shared, pickle.loads(piece)))
