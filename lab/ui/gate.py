"""Who may call the page: its own tab, and nobody else."""

import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, for the near end of an SSH tunnel
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Gate:
    """The secret is the first part of every path. A cookie would also be sent to this machine's other ports."""

    def __init__(self, app: ASGIApp, secret: str) -> None:
        self._app, self._secret = app, secret

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            return await PlainTextResponse(refusal, 403)(scope, receive, with_headers)
        return await self._app({**scope, "root_path": f"/{self._secret}"}, receive, with_headers)

    def _refusal(self, path: str, headers: Headers) -> str | None:
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):  # another site's name, pointed at this machine
            return "This page answers only at 127.0.0.1 and localhost."
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if foreign or headers.get("origin") not in (None, f"http://{host}"):
            return "Other sites may not call this page. Paste its address into the address bar."
        if not hmac.compare_digest(ascii(path[1:].partition("/")[0]), ascii(self._secret)):
            return "Open the whole address that `lab ui` printed. It changes each time the command starts."
        return None
