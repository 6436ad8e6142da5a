"""Turns a request away before its body is read: a wrong key, or no room."""

import hmac
from collections import Counter

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serving import tei
from serving.metrics import Metrics

REWRITE_PATH = "/v1/rewrite"


class Admission:
    def __init__(self, app: ASGIApp, api_key: str | None, queue: int, metrics: Metrics) -> None:
        self._app, self._api_key, self._queue, self._metrics = app, api_key, queue, metrics
        self._in_flight = Counter[bool]()  # rewrites have a queue of their own, so that they cannot fill that of scans
        metrics.in_flight.set_function(self._in_flight.total)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(("/v1/", tei.PATH)):
            return await self._app(scope, receive, send)

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._metrics.requests.labels(message["status"]).inc()
            await send(message)

        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            return await refusal(scope, receive, counted)
        self._in_flight[is_rewrite := scope["path"] == REWRITE_PATH] += 1
        try:
            with (self._metrics.rewrite_seconds if is_rewrite else self._metrics.seconds).time():
                return await self._app(scope, receive, counted)
        except Exception:  # Starlette answers for a crash further out, where it would not be counted
            self._metrics.requests.labels(500).inc()
            raise
        finally:
            self._in_flight[is_rewrite] -= 1

    def _refusal(self, path: str, headers: Headers) -> JSONResponse | None:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        offered = key.encode("latin-1") if scheme.lower() == "bearer" else b""
        if self._api_key and not hmac.compare_digest(offered, self._api_key.encode()):
            error = "send the API key as `Authorization: Bearer KEY`"
            return JSONResponse(tei.refusal(path, 401, error), 401, {"WWW-Authenticate": "Bearer"})
        if self._in_flight[path == REWRITE_PATH] >= self._queue:
            error = f"the queue is full ({self._queue} requests): try again shortly"
            return JSONResponse(tei.refusal(path, 429, error), 429, {"Retry-After": "1"})
        return None
