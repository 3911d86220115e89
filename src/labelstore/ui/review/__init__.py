"""The review page: a small server that only calls the api."""

import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import uvicorn

from labelstore.errors import InputError
from labelstore.store import Store
from labelstore.ui.review.access import Access
from labelstore.ui.review.app import create_app

__all__ = ["Access", "serve"]


def serve(
    store: Store, access: Access, host: str, port: int, on_ready: Callable[[int], None]
) -> None:
    """Serve until interrupted. `on_ready` is given the port once it takes connections."""
    # No access log, as it would hold the token.
    config = uvicorn.Config(create_app(store, access), log_level="warning", access_log=False)
    with _listen(host, port) as listener, store.desk.kept_open(), suppress(KeyboardInterrupt):
        on_ready(listener.getsockname()[1])
        # In a thread with its own event loop, since a notebook is running one already.
        server = uvicorn.Server(config)
        with ThreadPoolExecutor(1) as thread:
            try:
                running = thread.submit(server.run, [listener])
                while wait([running], 0.2).not_done:
                    pass  # on Windows, Ctrl-C ends no wait
                running.result()
            finally:
                server.should_exit = True


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Name another with --port or --host; --port 0 takes any free one."
        ) from None
    # Or each small answer waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
