"""The service's routes."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Provenance
from labcore.engine.errors import BadInput, LabError, TooLarge
from labcore.engine.network import ExactNetwork
from labcore.engine.windows import MAX_TEXT_BYTES, check_text
from serving import tei
from serving.admission import REWRITE_PATH, Admission
from serving.metrics import Metrics
from serving.options import PROBE_HEADER, Options
from serving.pipelines import Pipelines, UnknownPipeline
from serving.rewriting.desk import Desk
from serving.scanner import Scanner
from serving.schema import (
    MAX_REQUEST_BYTES,
    FailedScan,
    Health,
    Refusal,
    RewriteRequest,
    Rewritten,
    Scan,
    ScanRequest,
    Scans,
    Served,
)
from serving.score_log import ScoreLog

_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal, "description": description}
    for status, description in {
        400: "The body is not UTF-8.",
        401: "The API key is missing or wrong.",
        404: "There is no such pipeline. `pipelines` lists those that there are.",
        413: f"A text is over {MAX_TEXT_BYTES:,} bytes. A body over {MAX_REQUEST_BYTES:,} is refused in plain text.",
        422: "The request is malformed, or its text is empty.",
        429: "The queue is full.",
    }.items()
}


def create_app(pipelines: Pipelines, options: Options) -> FastAPI:
    metrics = Metrics({name: Provenance.of(bundle) for name, bundle in pipelines.detectors.items()})
    scanners = _scanners(pipelines, options, metrics)
    desk = Desk(pipelines.rewriters, {name: scanner.detector for name, scanner in scanners.items()})

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        desk.close()
        for scanner in set(scanners.values()):
            scanner.close()

    app = FastAPI(
        title="paritylab",
        version="1",
        lifespan=lifespan,
        docs=None,  # its pages would load scripts from a CDN
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys((LabError, RequestValidationError, HTTPException), _explain),
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST_BYTES)
    app.add_middleware(Admission, api_key=options.api_key, queue=options.queue, metrics=metrics)

    @app.post("/v1/scan", responses=_REFUSALS)
    async def scan(body: ScanRequest, request: Request) -> Scan | Scans:
        """Score one text, or several. Among several, a text that cannot be scored keeps its place with an error."""
        name, pipeline = _named(body.id), pipelines.resolve(body.pipeline)
        if body.texts is not None:
            ids = [f"{name}/{index}" for index in range(len(body.texts))]
            return Scans(results=await scan_each(request, body.texts, ids, pipeline))
        assert body.text is not None
        return (await scan_all(request, [body.text], [name], pipeline))[0]

    @app.post(tei.PATH, responses=_REFUSALS)
    async def predict(body: tei.PredictRequest, request: Request) -> list[tei.Prediction] | list[list[tei.Prediction]]:
        """The same scores, as Text Embeddings Inference gives a classifier's."""
        pipeline, texts = pipelines.resolve(body.pipeline), body.texts()
        scans = await scan_all(request, texts, [_named(None) for _ in texts], pipeline)
        answers = [tei.predictions(scanners[pipeline].detector.spec, each, body.raw_scores) for each in scans]
        return answers if body.is_batch else answers[0]

    async def scan_each(
        request: Request, texts: list[str], ids: Sequence[str | int], pipeline: str
    ) -> list[Scan | FailedScan]:
        work = scanners[pipeline].scan(texts, ids, pipeline, probe=PROBE_HEADER in request.headers)
        return await _while_connected(request, work)

    async def scan_all(request: Request, texts: list[str], ids: list[str | int], pipeline: str) -> list[Scan]:
        """One text that cannot be scored fails the request."""
        for text in texts:
            check_text(text)
        results = await scan_each(request, texts, ids, pipeline)
        if failed := next((each for each in results if isinstance(each, FailedScan)), None):
            raise BadInput(failed.error)
        return [each for each in results if isinstance(each, Scan)]

    @app.post(REWRITE_PATH, responses=_REFUSALS)
    async def rewrite(body: RewriteRequest, request: Request) -> Rewritten:
        """Rewrite each paragraph for which a candidate passes the guards, and say what became of every one."""
        pipeline = pipelines.resolve_rewriter(body.pipeline)
        done = await _while_connected(request, desk.rewrite(pipeline, body.text, body.seed, body.seconds))
        for paragraph in () if PROBE_HEADER in request.headers else done.paragraphs:
            metrics.paragraphs.labels(paragraph.outcome, pipeline).inc()
        return Rewritten(id=_named(body.id), pipeline=pipeline, **dict(done))

    @app.get("/v1/detector", responses=_REFUSALS)
    async def served(pipeline: str | None = None) -> Served:
        """A pipeline's detector: its labels and settings."""
        scanner = scanners[pipelines.resolve(pipeline)]
        return Served(provenance=scanner.provenance, spec=scanner.detector.spec)

    @app.get("/healthz")
    async def healthz() -> Health:
        """What is being served, and on what."""
        provenance = dict(scanners[pipelines.default].provenance)
        return Health(
            **provenance,
            release=pipelines.release,
            instance=options.instance,
            pipelines=list(scanners),
            default_pipeline=pipelines.default,
        )

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _scanners(pipelines: Pipelines, options: Options, metrics: Metrics) -> dict[str, Scanner]:
    """Pipelines with one detector share it."""
    score_log = ScoreLog(options.score_log) if options.score_log else None

    def load(bundle: Bundle) -> Scanner:
        network = partial(ExactNetwork, threads_per_batch=options.threads_per_batch)
        detector = Detector.load(bundle, lambda each: network(each.graph), verified=pipelines.release is not None)
        return Scanner(detector, Provenance.of(bundle), metrics, score_log)

    loaded = {digest: load(each) for digest, each in {b.digest: b for b in pipelines.detectors.values()}.items()}
    return {name: loaded[bundle.digest] for name, bundle in pipelines.detectors.items()}


def _named(given: str | int | None) -> str | int:
    return uuid.uuid4().hex[:16] if given is None else given


async def _while_connected[T](request: Request, work: Coroutine[None, None, T]) -> T:
    """A long text takes minutes, which are wasted once its client has given up."""
    task = asyncio.create_task(work)
    hung_up = asyncio.ensure_future(request.receive())  # after the body, nothing else can arrive
    await asyncio.wait([task, hung_up], return_when=asyncio.FIRST_COMPLETED)
    hung_up.cancel()
    if task.cancel():
        raise HTTPException(499, "the client hung up")
    return task.result()


async def _explain(request: Request, error: Exception) -> JSONResponse:
    status, message = _refusal(request, error)
    known = {"pipelines": error.known} if isinstance(error, UnknownPipeline) else {}
    return JSONResponse(tei.refusal(request.url.path, status, message) | known, status, getattr(error, "headers", None))


def _refusal(request: Request, error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        if "json" not in request.headers.get("content-type", ""):
            return 422, "send the body as `Content-Type: application/json`"
        # FastAPI's own answer would repeat the input, however large.
        found = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:10])
        return 422, "; ".join(found).encode(errors="replace").decode()[:1000]
    statuses = {UnknownPipeline: 404, TooLarge: 413, BadInput: 422}
    return next((status for kind, status in statuses.items() if isinstance(error, kind)), 500), str(error)
