"""Keeps a connection open until a request that was answered early has been sent, or given up.

Otherwise nginx fails to write the rest of the body, and gives the user a 502 in place of the 401, 413 or 429.
"""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECONDS = 5


class Lingering:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = True

        async def read() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def answer(message: Message) -> None:
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})  # all of it, so that the client need not wait
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SECONDS):
                        while unread:
                            await read()
                message = {"type": "http.response.body"}
            await send(message)

        await self._app(scope, read, answer)
