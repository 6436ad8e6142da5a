"""The page's routes.

serve(home, UiOptions(), print)
"""

import asyncio
import secrets
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from lab import samples
from lab.files.options import ReadOptions
from lab.models.catalogue import find_model
from lab.reports.diff import word_diff
from lab.ui import uploads
from lab.ui.browse import browsing
from lab.ui.case import Case
from lab.ui.desk import Abandoned, Desk, or_failure
from lab.ui.gate import Gate
from lab.ui.rewrites import SECONDS, Rewrites
from lab.ui.stock import installed
from lab.ui.views import STATIC, Page, fragment, render
from labcore.engine.bundle import Bundle
from labcore.engine.completions import Endpoint, Server
from labcore.engine.errors import BadInput, LabError
from labcore.store.home import Home
from labcore.store.starters import GUARDS, LANGUAGE_MODEL
from serving.server import listen
from xray.evidence.tagging import ModelMarker

_HOST = "127.0.0.1"


@dataclass(frozen=True)
class UiOptions:
    port: int = 8081
    detectors: Sequence[str] = ("starter",)
    others: bool = True  # also offer every other detector that is installed
    marker: Endpoint | None = None
    language_model: str | None = None  # or `off`; by default the usual one, if it is installed
    guards: Sequence[str] = GUARDS


class Question(BaseModel, frozen=True):
    text: str
    model: str
    seed: int = Field(default=0, ge=0, lt=2**32)


def serve(home: Home, options: UiOptions, on_ready: Callable[[str], None]) -> None:
    secret = secrets.token_hex(16)
    with listen(_HOST, options.port) as listener, suppress(KeyboardInterrupt):
        app = create_app(home, options, secret)
        on_ready(f"http://{_HOST}:{listener.getsockname()[1]}/{secret}/")
        # The access log would hold the secret.
        config = uvicorn.Config(app, log_level="warning", access_log=False, server_header=False, ws="none")
        uvicorn.Server(config).run([listener])


def create_app(home: Home, options: UiOptions, secret: str) -> FastAPI:
    desk = _desk(home, options)
    page = partial(render, root=f"/{secret}")
    app = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(
            (LabError, RequestValidationError, HTTPException, Abandoned), partial(_explain, page)
        ),
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=uploads.MOST_BYTES)
    app.add_middleware(Gate, secret=secret)
    app.include_router(_checking(desk, page))
    app.include_router(_rewriting(Rewrites(home, options.guards, options.detectors[0]), page))
    app.include_router(browsing(home, page))
    app.mount("/static", StaticFiles(directory=STATIC))
    return app


def _desk(home: Home, options: UiOptions) -> Desk:
    detectors = {name: find_model(home, name).require("detector") for name in options.detectors}
    for name, bundle in installed(home, "detector").items() if options.others else ():
        if all(bundle.digest != each.digest for each in detectors.values()):
            detectors[name] = bundle
    marker = ModelMarker(Server(options.marker)) if options.marker else None
    desk = Desk(detectors, None if marker else _language_model(home, options.language_model), marker)
    text = samples.sentences()[0]
    fragment("verdict", text, desk.opinion(options.detectors[0], text))  # so that the reader's first is not slower
    return desk


def _language_model(home: Home, name: str | None) -> Bundle | None:
    if name is None:
        return installed(home, "language-model").get(LANGUAGE_MODEL)
    return None if name == "off" else find_model(home, name)


def _checking(desk: Desk, page: Page) -> APIRouter:
    router = APIRouter(default_response_class=HTMLResponse)

    async def answer[T](request: Request, work: Callable[[str, str, threading.Event], T], question: Question) -> T:
        return await _while_wanted(request, partial(work, question.model, question.text))

    @router.get("/")
    def check() -> str:
        return page("check.html", detectors=list(desk.detectors), marker=desk.marker and desk.marker.name)

    @router.post("/api/verdict")
    async def verdict(question: Question, request: Request) -> str:
        return fragment("verdict", question.text, await answer(request, desk.opinion, question))

    @router.post("/api/spans")
    async def spans(question: Question, request: Request) -> str:
        found = await answer(request, partial(or_failure, desk.spans), question)
        return fragment("marked", question.text, found, desk.language_model)

    @router.post("/api/faithfulness")
    async def faithfulness(question: Question, request: Request) -> str:
        return fragment("faithfulness", await answer(request, desk.evidence, question))

    @router.post("/api/opinion")
    async def opinion(question: Question, request: Request) -> str:
        return fragment("opinion", question.model, await answer(request, partial(or_failure, desk.opinion), question))

    @router.post("/api/case")
    async def case(question: Question, request: Request) -> Response:
        found = await answer(request, partial(Case.of, desk), question)
        name = f'attachment; filename="case-{found.text_sha256[:12]}.html"'
        return HTMLResponse(found.file(), headers={"content-disposition": name})

    @router.post("/api/open")
    async def open_file(request: Request, name: str, column: str = "", encoding: str = "", sheet: str = "") -> Response:
        read = ReadOptions(column or None, encoding=encoding or None, sheet=sheet or None)
        upload = await run_in_threadpool(uploads.open_upload, name, await request.body(), read)
        return Response(upload.json_text(), media_type="application/json")

    return router


def _rewriting(rewrites: Rewrites, page: Page) -> APIRouter:
    router = APIRouter(default_response_class=HTMLResponse)

    @router.get("/rewrite")
    def view() -> str:
        return page("rewrite.html", rewriters=rewrites.rewriters(), missing=rewrites.missing_guards(), seconds=SECONDS)

    @router.post("/api/rewrite")
    async def rewrite(question: Question, request: Request) -> str:
        found = await _while_wanted(request, partial(rewrites.rewrite, question.model, question.text, question.seed))
        return render("rewritten.html", text=question.text, rewrite=found, word_diff=word_diff)

    return router


async def _while_wanted[T](request: Request, work: Callable[[threading.Event], T]) -> T:
    """The page hangs up as soon as its text is edited."""
    stop, hung_up = threading.Event(), asyncio.ensure_future(request.receive())
    hung_up.add_done_callback(lambda _: stop.set())
    try:
        return await run_in_threadpool(work, stop)
    finally:
        hung_up.cancel()


async def _explain(page: Page, request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):  # its own message would repeat the text
        status, message = 422, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()[:3])
    else:
        status, message = 422 if isinstance(error, BadInput) else 503, str(error)
    message = message.encode(errors="replace").decode()
    if request.method == "GET":
        return HTMLResponse(page("problem.html", message=message), status)
    return PlainTextResponse(message, status)
