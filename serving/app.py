"""The service's routes."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from labcore.engine.detector import Detector, Failure, Provenance
from labcore.engine.errors import BadInput, LabError, TooLarge
from labcore.engine.windows import MAX_TEXT_BYTES, check_text
from serving.admission import Admission
from serving.metrics import Metrics
from serving.scanner import Scanner
from serving.schema import MAX_REQUEST_BYTES, FailedScan, Health, Scan, ScanRequest, Scans, Served
from serving.score_log import ScoreLog

T = TypeVar("T")

_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Failure, "description": description}
    for status, description in {
        400: "The body is not UTF-8.",
        401: "The API key is missing or wrong.",
        413: f"A text is over {MAX_TEXT_BYTES:,} bytes. A body over {MAX_REQUEST_BYTES:,} is refused in plain text.",
        422: "The request is malformed, or its text is empty.",
        429: "The queue is full.",
    }.items()
}


def create_app(
    detector: Detector, provenance: Provenance, *, queue: int, api_key: str | None, score_log: ScoreLog | None
) -> FastAPI:
    metrics = Metrics(provenance)
    scanner = Scanner(detector, metrics, score_log)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        scanner.close()

    app = FastAPI(
        title="paritylab",
        version="1",
        lifespan=lifespan,
        docs_url=None,  # both pages would load scripts from a CDN
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys((LabError, RequestValidationError, HTTPException), _explain),
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST_BYTES)
    app.add_middleware(Admission, api_key=api_key, queue=queue, metrics=metrics)

    @app.post("/v1/scan", responses=_REFUSALS)
    async def scan(body: ScanRequest, request: Request) -> Scan | Scans:
        """Score one text, or several. Among several, a text that cannot be scored keeps its place with an error."""
        name = uuid.uuid4().hex[:16] if body.id is None else body.id
        if body.texts is not None:
            ids = [f"{name}/{index}" for index in range(len(body.texts))]
            return Scans(results=await _while_connected(request, scanner.scan(body.texts, ids)))
        assert body.text is not None
        check_text(body.text)
        [result] = await _while_connected(request, scanner.scan([body.text], [name]))
        if isinstance(result, FailedScan):
            raise BadInput(result.error)
        return result

    @app.get("/v1/detector")
    async def served() -> Served:
        """The detector's labels and settings."""
        return Served(provenance=provenance, spec=detector.spec)

    @app.get("/healthz")
    async def healthz() -> Health:
        """What is being served, and on what."""
        return Health(**dict(provenance))

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


async def _while_connected(request: Request, work: Coroutine[None, None, T]) -> T:
    """A long text takes minutes, which are wasted once its client has given up."""
    task = asyncio.create_task(work)
    hung_up = asyncio.ensure_future(request.receive())  # after the body, nothing else can arrive
    await asyncio.wait([task, hung_up], return_when=asyncio.FIRST_COMPLETED)
    hung_up.cancel()
    if task.cancel():
        raise HTTPException(499, "the client hung up")
    return task.result()


async def _explain(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        if "json" not in request.headers.get("content-type", ""):
            return JSONResponse({"error": "send the body as `Content-Type: application/json`"}, 422)
        # FastAPI's own answer would repeat the input, however large.
        found = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:10])
        return JSONResponse({"error": "; ".join(found).encode(errors="replace").decode()[:1000]}, 422)
    status = 413 if isinstance(error, TooLarge) else 422 if isinstance(error, BadInput) else 500
    return JSONResponse({"error": str(error)}, status)
