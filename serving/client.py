"""The app's way to the service. It needs httpx, pydantic and openfeature-sdk, and no model runtime.

client = Client("http://127.0.0.1:8080")
scan = client.scan("Some text.", EvaluationContext(targeting_key=user_id))
"""

import json
import logging
import os
import time
from typing import Any, Literal, Self

import httpx
from openfeature import api
from openfeature.evaluation_context import EvaluationContext
from pydantic import BaseModel

from serving.options import API_KEY_VARIABLE

log = logging.getLogger(__name__)

FLAG, FLAG_VARIABLE = "paritylab-pipeline", "PARITYLAB_PIPELINE"

_JSON = {"Content-Type": "application/json"}


class Window(BaseModel, frozen=True):
    start: int
    end: int
    tokens: int
    log_odds: float


class Scan(BaseModel, frozen=True):
    """Fields that a later service adds are ignored."""

    id: str | int
    log_odds: float
    probability: float
    score: int
    band: Literal["human", "mixed", "ai"]
    cautions: tuple[str, ...]
    windows: tuple[Window, ...]
    digest: str
    pipeline: str  # that ran
    missing_pipeline: str | None = None  # that the flag named, and the release lacks


class Paragraph(BaseModel, frozen=True):
    start: int
    end: int
    outcome: str
    reason: str
    text: str


class Rewrite(BaseModel, frozen=True):
    text: str
    changed: bool
    paragraphs: tuple[Paragraph, ...]
    digest: str
    pipeline: str
    missing_pipeline: str | None = None


class ServiceError(Exception):
    def __init__(self, status: int | None, message: str) -> None:
        super().__init__(message)
        self.status = status  # None if there was no answer


def connect(url: str, api_key: str | None, timeout: float | httpx.Timeout) -> httpx.Client:
    """To `http://host:port`, or to `unix:///path/to/socket`. No proxy sees the texts, and no redirect is followed."""
    socket = url.removeprefix("unix://") if url.startswith("unix://") else None
    return httpx.Client(
        base_url="http://localhost" if socket else url,
        # Reading the certificates takes longer than a scan, and only TLS uses them.
        transport=httpx.HTTPTransport(uds=socket, verify=not url.startswith(("http://", "unix://"))),
        headers={"Authorization": f"Bearer {api_key}"} if api_key else None,
        timeout=timeout,
        trust_env=False,
    )


def send_when_there_is_room(
    client: httpx.Client, method: str, path: str, body: object, **headers: str
) -> httpx.Response:
    """For a job that can wait a minute for a full queue."""
    for _ in range(60):
        response = client.request(method, path, content=_encoded(body), headers=_JSON | headers)
        if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
            break
        time.sleep(1)
    return response


def _encoded(body: object) -> str | None:
    """Escaped, so that any string can be sent. httpx's own encoding fails on a lone surrogate."""
    return None if body is None else json.dumps(body)


class Client:
    """Safe to share between threads."""

    def __init__(self, url: str, api_key: str | None = None, *, timeout: float = 300, flag: str = FLAG) -> None:
        self._http, self._flag = connect(url, api_key or os.environ.get(API_KEY_VARIABLE), timeout), flag
        self._timeout = timeout
        self._reported: set[tuple[str, str]] = set()

    def pipeline(self, context: EvaluationContext | None = None) -> str | None:
        """What the app's OpenFeature provider says for this user, or else `$PARITYLAB_PIPELINE`."""
        return api.get_client().get_string_value(self._flag, os.environ.get(FLAG_VARIABLE, ""), context).strip() or None

    def scan(self, text: str, context: EvaluationContext | None = None, *, id: str | int | None = None) -> Scan:
        """If a rollback has removed the flagged pipeline, the default one answers, and the scan says so."""
        return Scan.model_validate(self._ask("/v1/scan", {"text": text, "id": id}, context))

    def rewrite(
        self, text: str, context: EvaluationContext | None = None, *, seed: int = 0, seconds: float = 60
    ) -> Rewrite:
        """Likewise."""
        return Rewrite.model_validate(
            self._ask("/v1/rewrite", {"text": text, "seed": seed, "seconds": seconds}, context)
        )

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, path: str, body: dict[str, Any], context: EvaluationContext | None) -> object:
        flagged, missing = self.pipeline(context), None
        response = self._post(path, body | {"pipeline": flagged})
        if flagged and response.status_code == httpx.codes.NOT_FOUND:
            if (path, missing := flagged) not in self._reported:
                log.warning("The flag names %r, which the service lacks for %s. Its default answers.", flagged, path)
            self._reported.add((path, flagged))
            response = self._post(path, body)
        if response.status_code != httpx.codes.OK:
            raise ServiceError(response.status_code, response.text)
        return response.json() | {"missing_pipeline": missing}

    def _post(self, path: str, body: dict[str, Any]) -> httpx.Response:
        timeout = self._timeout + body.get("seconds", 0)
        try:
            return self._http.post(path, content=_encoded(body), headers=_JSON, timeout=timeout)
        except httpx.HTTPError as error:
            raise ServiceError(None, f"the service did not answer: {error}") from error
