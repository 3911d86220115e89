"""The review page: a small web server over `steps.review`."""

import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import uvicorn

from labelstore.errors import InputError
from labelstore.steps.review import overview
from labelstore.store import Store
from labelstore.ui.review.access import Access
from labelstore.ui.review.app import create_app

__all__ = ["Access", "serve"]


def serve(
    store: Store,
    access: Access,
    host: str,
    port: int,
    on_ready: Callable[[int], None],
    task: str | None = None,
) -> None:
    """Serve until interrupted. `on_ready` is given the port once it takes connections."""
    overview.task_info(store._workspace, task)  # A missing store or task fails before serving.
    # No access log, as it would hold the token.
    config = uvicorn.Config(create_app(store, access), log_level="warning", access_log=False)
    kept_open = store._workspace.db.kept_open(idle_seconds=20)
    with _listen(host, port) as listener, kept_open, suppress(KeyboardInterrupt):
        on_ready(listener.getsockname()[1])
        # The server gets its own thread and event loop, since a notebook already runs one.
        server = uvicorn.Server(config)
        with ThreadPoolExecutor(1) as thread:
            try:
                running = thread.submit(server.run, [listener])
                while wait([running], 0.2).not_done:
                    pass  # On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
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
    # Without this, each small answer waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
