"""Who may see the dashboard: where it listens, which names it answers to, and its token."""

import hashlib
import hmac
import ipaddress
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blotter.errors import DataError, UsageError
from blotter.web.rendering import templates

SHORTEST_TOKEN = 16
HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", re.ASCII)
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'{tiles}; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "strict-origin",  # tile servers ask for an origin; the filters stay here
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = None
    allow_host: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.port < 65536:
            raise UsageError(f"{self.port} is not a port; give a number up to 65535, or 0 for any free one.")
        if self.token is None and (self.allow_host or not _is_loopback(self.host)):
            reach = f"--allow-host {self.allow_host[0]}" if self.allow_host else f"--host {self.host}"
            raise UsageError(
                f"With {reach}, other machines can reach the dashboard, so it needs a token. "
                f"Set BLOTTER_TOKEN, or give --token, to a secret of {SHORTEST_TOKEN} characters or more."
            )
        if self.token is not None and len(self.token) < SHORTEST_TOKEN:
            raise UsageError(f"The token is too easy to guess. Give {SHORTEST_TOKEN} characters or more.")

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            cause = (error.strerror or str(error)).split(" (while")[0].lower()
            raise DataError(
                f"Cannot listen on {self.host}:{self.port}: {cause}. Choose another --port or --host."
            ) from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def url(self, listener: socket.socket) -> str:
        address = _address(self.host)
        host = socket.gethostname() if not self.host or (address and address.is_unspecified) else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"

    def answers_to(self, header: str) -> bool:
        """Whether a Host header names this server.

        The check stops DNS rebinding, by which another site could read the dashboard.
        """
        if not (found := HOST_HEADER.fullmatch(header.lower())):
            return False
        name = found[1] or found[2]
        if _is_loopback(name) or name in map(str.lower, (self.host, *self.allow_host)):
            return True
        return not _is_loopback(self.host) and (bool(_address(name)) or name == socket.gethostname().lower())


class Guard:
    """ASGI middleware that checks the host, method and token, and adds the security headers."""

    def __init__(self, app: ASGIApp, access: Access, tile_origin: str | None = None) -> None:
        self._app, self._access = app, access
        policy = POLICY.format(tiles=f" {tile_origin}" if tile_origin else "")
        self._headers = HEADERS | {"Content-Security-Policy": policy}
        self._token_digest = _digest(access.token or "")
        self._cookie = f"blotter-{access.port}"  # browsers share cookies among the ports of a host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        await (self._intercept(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """The response to send instead of the page, or None if the request may go on."""
        if not self._access.answers_to(request.headers.get("host", "")):
            return Response(
                "This dashboard does not answer to that host name. Add it with --allow-host.\n",
                400,
                media_type="text/plain",
            )
        if request.method not in ("GET", "HEAD"):
            return Response("This dashboard is read-only.\n", 405, {"Allow": "GET, HEAD"}, "text/plain")
        if self._access.token is None or request.scope["path"].startswith("/static/"):
            return None
        given = request.query_params.get("token")
        if given is not None and self._matches_token(_digest(given)):
            # The redirect takes the token out of the address bar, where onlookers could read it.
            query = request.url.remove_query_params("token").query
            redirect = RedirectResponse(
                f"/{quote(request.scope['path'].lstrip('/'))}{'?' * bool(query)}{query}", 303
            )
            redirect.set_cookie(self._cookie, self._token_digest, httponly=True, samesite="lax")
            return redirect
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._matches_token(request.cookies.get(self._cookie, "")) or self._matches_token(_digest(bearer)):
            return None
        message = "That is not the token." if given else "Ask whoever runs this dashboard for its token."
        page = templates.get_template("notice.html").render(
            title="A token is needed", message=message, asks=True
        )
        return HTMLResponse(page, 401, {"WWW-Authenticate": "Bearer"})

    def _matches_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(), self._token_digest.encode())


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"
