"""A running service as the thing replayed against. The lab never calls production, so it must be on this machine."""

from collections.abc import Sequence
from ipaddress import ip_address
from typing import Any

import httpx
from pydantic import BaseModel, ValidationError

from labcore.engine.detector import Failure, Score
from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.windows import MAX_TEXT_BYTES
from serving.client import connect, send_when_there_is_room
from serving.options import API_KEY_VARIABLE
from serving.schema import Scans, Served

_TIMEOUT = httpx.Timeout(900, connect=5)


def loopback(address: str) -> httpx.URL:
    """The service's root, if the address itself says loopback. No name is looked up, so none can point elsewhere."""
    try:
        url = httpx.URL(address)
        url = url.copy_with(host="127.0.0.1") if url.host == "localhost" else url
        if url.scheme in ("http", "https") and ip_address(url.host).is_loopback and not url.userinfo:
            return url.copy_with(path="/", query=None, fragment=None)
    except httpx.InvalidURL, ValueError:
        pass
    raise BadInput(
        f"{address} is not a loopback address, and the lab never calls production\n"
        "Start a copy on this machine and name it as http://127.0.0.1:PORT."
    )


class Service:
    def __init__(self, address: str, api_key: str | None = None) -> None:
        self._client = connect(str(loopback(address)), api_key, _TIMEOUT)

    def served(self) -> Served:
        return self._call(Served, "GET", "v1/detector")

    def score(self, texts: Sequence[str]) -> list[Score | Failure]:
        # One character past the limit is enough to be refused, and keeps the request within its own.
        sendable = ["x" * (MAX_TEXT_BYTES + 1) if len(text) > MAX_TEXT_BYTES else text for text in texts]
        return list(self._call(Scans, "POST", "v1/scan", {"texts": sendable}).results)

    def close(self) -> None:
        self._client.close()

    def _call[Answer: BaseModel](self, answer: type[Answer], method: str, path: str, body: Any = None) -> Answer:
        where = self._client.base_url.join(path)
        try:
            response = send_when_there_is_room(self._client, method, path, body)
            if response.status_code == httpx.codes.UNAUTHORIZED:
                raise Unavailable(f"{where} wants an API key. Put the right one in {API_KEY_VARIABLE}.")
            if response.status_code != httpx.codes.OK:
                raise Unavailable(f"{where} answered {response.status_code}: {response.text[:200]}")
            return answer.model_validate_json(response.content)
        except httpx.HTTPError as error:
            raise Unavailable(f"no answer from {where}: {error}\nStart the service with `lab serve`.") from None
        except ValidationError:
            raise Unavailable(f"{where} does not answer as `lab serve` does") from None
