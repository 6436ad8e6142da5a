"""Asking a running service whether it answers as the lab did, and in the shapes that the app knows."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Literal

import httpx
from pydantic import Field, JsonValue

from labcore.engine.errors import Refused
from labcore.engine.values import Value
from serving.client import Rewrite, Scan, send_when_there_is_room
from serving.manifest import Manifest, Pipeline
from serving.options import PROBE_HEADER
from serving.sample import SOURCE


class Replay(Value):
    texts: int
    same_bits: bool
    max_difference: float


class Recorded(Value):
    """One of the app's own requests, with the answer that it once got."""

    method: Literal["GET", "POST"] = "POST"
    path: str = Field(pattern=r"^/([^/]|$)")
    body: JsonValue = None
    status: int = 200
    answer: JsonValue


class _GuardedRewrite(Rewrite, frozen=True):
    guards: frozenset[str]


def serving(client: httpx.Client) -> str | None:
    """The instance that answers, if any does."""
    with suppress(httpx.HTTPError, ValueError, AttributeError):
        instance: str | None = client.get("/healthz", timeout=3).json().get("instance")
        return instance
    return None


def await_instance(client: httpx.Client, instance: str, seconds: float, is_running: Callable[[], bool]) -> None:
    deadline = time.monotonic() + seconds
    for turn in count(1):
        if (found := serving(client)) == instance:
            return
        if turn % 10 == 0 and not is_running():  # asking that starts a process, on the cores that the service needs
            raise Refused("it stopped before it answered")
        if time.monotonic() > deadline:
            raise Refused("another service answers in its place" if found else f"it did not answer in {seconds:g} s")
        time.sleep(0.05)


def replay_goldens(client: httpx.Client, manifest: Manifest) -> Replay:
    """Each pipeline must keep every band, and every score within the tolerance."""
    differences, faults = [], []
    for name, pipeline in manifest.pipelines.items():
        goldens = manifest.models[pipeline.detector].goldens
        # The default is asked for as the app would ask, without its name.
        scans = _scans(client, [golden.text for golden in goldens], None if name == manifest.default else name)
        for number, (golden, scan) in enumerate(zip(goldens, scans, strict=True), 1):
            differences.append(difference := abs(scan.log_odds - golden.log_odds))
            if (scan.pipeline, scan.digest) != (name, pipeline.detector):
                faults.append(f"{name}, text {number}: answered by {scan.pipeline}, {scan.digest[:12]}")
            elif scan.band != golden.band or not difference <= manifest.tolerance:
                said, had = (f"{each.log_odds:.6g} ({each.band})" for each in (scan, golden))
                faults.append(f"{name}, text {number}: {said}, and the lab had {had}")
    if faults or not differences:
        raise Refused("\n  ".join([f"{len(faults)} of {len(differences)} golden texts scored wrongly", *faults[:5]]))
    return Replay(texts=len(differences), same_bits=not any(differences), max_difference=max(differences))


def _scans(client: httpx.Client, texts: Sequence[str], pipeline: str | None) -> list[Scan]:
    """As the app's client reads them, which allows for a service of another version."""
    body = {"texts": texts, "id": "golden"}
    response = _send(client, "POST", "/v1/scan", body | {"pipeline": pipeline} if pipeline else body)
    with suppress(ValueError, KeyError, TypeError):
        if len(scans := [Scan.model_validate(each) for each in response.json()["results"]]) == len(texts):
            return scans
    raise Refused(
        f"the answer for {pipeline or 'the default pipeline'} is not a list of scores: "
        f"{response.status_code} {response.text[:200]}"
    )


def try_rewriters(client: httpx.Client, manifest: Manifest, under_load: bool = False) -> None:
    """A sampled text can differ between CPUs, so this asks only that the right models work."""
    sound = {"rewritten", "rejected", *(["out of time"] if under_load else [])}
    for name, pipeline in manifest.pipelines.items():
        if pipeline.rewriter:
            _try_a_rewrite(client, name, pipeline, sound)


def _try_a_rewrite(client: httpx.Client, name: str, pipeline: Pipeline, sound: set[str]) -> None:
    response = _send(client, "POST", "/v1/rewrite", {"text": SOURCE, "pipeline": name})
    try:
        answer = _GuardedRewrite.model_validate_json(response.content)
    except ValueError:
        raise Refused(f"the answer for {name} is not a rewrite: {response.status_code} {response.text[:200]}") from None
    if (answer.digest, answer.guards) != (pipeline.rewriter, frozenset(pipeline.guards)):
        raise Refused(f"{name} rewrote with other models than the manifest's")
    if failed := next((each for each in answer.paragraphs if each.outcome not in sound), None):
        raise Refused(f"{name} cannot rewrite: {failed.reason}")


def replay_requests(client: httpx.Client, requests: Sequence[Recorded]) -> None:
    for number, recorded in enumerate(requests, 1):
        response = _send(client, recorded.method, recorded.path, recorded.body)
        if response.status_code != recorded.status:
            found = [f"the status is {response.status_code}, and was {recorded.status}"]
        else:
            try:
                found = list(shape_changes(recorded.answer, response.json(), "the answer"))
            except ValueError:
                found = ["the answer is not JSON"]
        if found:
            raise Refused(
                "\n  ".join([f"recorded request {number}, to {recorded.path}, changed its shape", *found[:5]])
            )


def shape_changes(was: JsonValue, now: JsonValue, where: str) -> Iterator[str]:
    """The same keys and types throughout. A list may have any length, if each item is like one that was there."""
    if isinstance(was, dict) and isinstance(now, dict):
        for key in sorted({*was, *now}):
            if key in was and key in now:
                yield from shape_changes(was[key], now[key], f"{where}.{key}")
            else:
                yield f"{where}.{key} is {'gone' if key in was else 'new'}"
    elif isinstance(was, list) and isinstance(now, list):
        for index, item in enumerate(now if was else []):
            yield from min((list(shape_changes(each, item, f"{where}[{index}]")) for each in was), key=len)
        if not now and any(isinstance(each, dict | list) for each in was):
            yield f"{where} is empty"
    elif type(was) is not type(now) and (type(was), type(now)) != (float, int):
        yield f"{where} is {type(now).__name__}, and was {type(was).__name__}"


def _send(client: httpx.Client, method: str, path: str, body: object) -> httpx.Response:
    """A full queue is waited for, since load is no fault of a release."""
    try:
        return send_when_there_is_room(client, method, path, body, **{PROBE_HEADER: "1"})
    except httpx.HTTPError as error:
        raise Refused(f"{path} gave no answer: {str(error) or type(error).__name__}") from None
