"""Who may use the page, and what a browser may do with it."""

import hashlib
import ipaddress
import secrets
import socket
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from labelstore.errors import InputError

SHORTEST_TOKEN = 16
LARGEST_REQUEST = 2**21

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    host: str
    """The host that the printed link names."""
    names: frozenset[str]
    """The names allowed in the Host header, against DNS rebinding. IP addresses always pass."""
    token: str | None = field(repr=False)

    @classmethod
    def of(cls, host: str, token: str | None = None, names: Sequence[str] = ()) -> "Access":
        """A page that other machines can reach gets a token, given or not."""
        if token is not None and len(token) < SHORTEST_TOKEN:
            raise InputError(
                f"The token needs at least {SHORTEST_TOKEN} characters. "
                "Give a longer one, or none to have one made."
            )
        address = _address(host)
        if not host or (address and address.is_unspecified):
            host = socket.gethostname()
        elif not names and (host == "localhost" or (address and address.is_loopback)):
            return cls(host, frozenset(["localhost"]), token)
        known = frozenset(name.lower() for name in ("localhost", host, *names))
        return cls(host, known, token or secrets.token_urlsafe(24))

    def link(self, port: int, task: str | None) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        query = urlencode({k: v for k, v in (("task", task), ("token", self.token)) if v})
        return f"http://{host}:{port}/{'?' if query else ''}{query}"

    async def guard(
        self, request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._refusal(request) or await proceed(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in self.names and not _address(name):
            return PlainTextResponse("Unknown host name. Add it with --allow-host.", 400)
        if request.method not in ("GET", "HEAD"):
            if request.headers.get("origin") not in (f"http://{host}", f"https://{host}"):
                return PlainTextResponse("Only the review page itself may send this.", 403)
            length = request.headers.get("content-length", "")
            if not length.isdecimal() or int(length) > LARGEST_REQUEST:
                return PlainTextResponse("The request is too large.", 413)
        return None if self.token is None else _check_token(self.token, request)


def _check_token(token: str, request: Request) -> Response | None:
    """Move the link's token into a cookie, so that it leaves the address bar."""
    # Cookies ignore ports, so each store on a machine needs its own name.
    cookie = f"labelstore-{request.url.port}"
    if _same(request.query_params.get("token", ""), token):
        rest = request.url.remove_query_params("token").query
        response = RedirectResponse(f"/?{rest}" if rest else "/", 303)
        secure = request.url.scheme == "https"
        response.set_cookie(cookie, _digest(token), httponly=True, samesite="lax", secure=secure)
        return response
    if _same(request.cookies.get(cookie, ""), _digest(token)):
        return None
    return PlainTextResponse("Open the link that `labelstore review` printed, token and all.", 401)


def _same(given: str, expected: str) -> bool:
    return secrets.compare_digest(_digest(given), _digest(expected))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
