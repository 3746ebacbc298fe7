"""What every request passes first: its host, its origin, and the headers of the answer."""

import re
from collections.abc import Sequence

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from culicast.core.errors import InputError

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; frame-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def allowed_hosts(names: Sequence[str]) -> list[str]:
    for name in names:
        if not re.fullmatch(r"[\w.-]+|\[[0-9a-fA-F:]+\]", name):
            raise InputError(
                f"--allow-host {name!r} must be a bare name, such as culicast.example.org"
            )
    return [*_LOOPBACK, *(name.lower() for name in names)]


class Guard:
    def __init__(self, app: ASGIApp, hosts: Sequence[str]) -> None:
        self._app = TrustedHostMiddleware(app, hosts, www_redirect=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer: ASGIApp = self._app
        if scope["type"] == "http":
            if scope["path"] == "/health":  # a cluster's probes ask by address, not by name
                answer = PlainTextResponse("ok")
            elif scope["method"] not in ("GET", "HEAD") and _is_foreign(Headers(scope=scope)):
                answer = PlainTextResponse("Requests from other sites are refused", 403)
        await answer(scope, receive, send_with_headers)


def _is_foreign(headers: Headers) -> bool:
    """Another port of this machine is the same site, and gets our cookie, but is another origin."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] != "same-origin"
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
