"""A language model behind an OpenAI-compatible server that the user names.

server = Server(Endpoint.parse("qwen3@http://127.0.0.1:8000/v1"))
answer = server.complete([Message(role="user", content="Hello")], most_tokens=50)
"""

import math
import os
import re
import time
from collections.abc import Sequence
from typing import Literal, Self

import httpx
from pydantic import BaseModel, Field, ValidationError

from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.values import Value

_URL = r"https?://[^\s/@,?#]+[^\s,?#]*"
_SPELLING = re.compile(rf"(?P<model>\S+?)@(?P<url>{_URL})(?:,key=(?P<key_variable>[A-Z_][A-Z0-9_]*))?")
_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)
_ABOUT_THE_TEXT = (400, 413, 422)
_PATIENCE, _PAUSES = 300, (1, 2, 4, 8, 16)  # seconds


class Endpoint(Value):
    model: str
    url: str = Field(pattern=f"^{_URL}$", description="Up to and including `/v1`.")
    key_variable: str | None = Field(default=None, description="The environment variable that holds its API key.")

    @classmethod
    def parse(cls, spelling: str) -> Self:
        if not (found := _SPELLING.fullmatch(spelling)):
            raise BadInput(
                "name a language model as MODEL@URL, such as qwen3@http://127.0.0.1:8000/v1\n"
                "If it needs an API key, add ,key=VARIABLE with the name of the environment variable that holds it."
            )
        return cls(**found.groupdict())

    def __str__(self) -> str:
        return f"{self.model}@{self.url}"


class Message(Value):
    role: Literal["system", "user", "assistant"]
    content: str


class Completion(Value):
    text: str
    finished: bool  # False if it was cut short


class _Said(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    text: str | None = None
    message: _Said = _Said()
    finish_reason: str | None = None


class _Answer(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class Server:
    """Safe to share between threads. No proxy sees the texts, and no redirect is followed."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, variable = endpoint, endpoint.key_variable
        if variable and not os.environ.get(variable):
            raise Unavailable(f"{endpoint} takes its API key from {variable}, which is not set")
        headers = {"Authorization": f"Bearer {os.environ[variable].strip()}"} if variable else None
        self._http = httpx.Client(base_url=endpoint.url, headers=headers, trust_env=False)

    def complete(
        self, prompt: str | Sequence[Message], most_tokens: int, deadline: float = math.inf, **sampling: object
    ) -> Completion:
        """A string is completed as it stands. Greedy, unless `sampling` says otherwise. TimeoutError at a deadline."""
        given: dict[str, object] = {"prompt": prompt}
        path = "completions"
        if not isinstance(prompt, str):
            path, given = "chat/completions", {"messages": [message.model_dump() for message in prompt]}
        body = {"model": self.endpoint.model, "max_tokens": most_tokens, "temperature": 0, **given, **sampling}
        try:
            choice = _Answer.model_validate_json(self._post(path, body, deadline).content).choices[0]
        except httpx.ReadTimeout:
            if time.monotonic() >= deadline - 1:
                raise TimeoutError from None
            raise Unavailable(f"{self.endpoint} did not answer in {_PATIENCE} s") from None
        except httpx.HTTPStatusError as error:  # its body could quote the text
            status = f"{error.response.status_code} {error.response.reason_phrase}"
            if error.response.status_code in _ABOUT_THE_TEXT:
                raise BadInput(f"{self.endpoint.model} refused this text, perhaps as too long: {status}") from None
            raise Unavailable(f"{self.endpoint} answered {status}. Check the model's name, URL and key.") from None
        except httpx.HTTPError as error:
            raise Unavailable(f"cannot reach {self.endpoint}: {error}") from None
        except ValidationError:
            raise Unavailable(f"{self.endpoint} does not answer as OpenAI's API does. Check the URL.") from None
        said = _THOUGHTS.sub("", choice.text or choice.message.content or "")
        return Completion(text=said, finished=choice.finish_reason not in ("length", "content_filter"))

    def _post(self, path: str, body: object, deadline: float) -> httpx.Response:
        for pause in (*_PAUSES, math.inf):
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            response = self._http.post(path, json=body, timeout=min(_PATIENCE, left))
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS or pause >= min(left, _PATIENCE):
                break
            time.sleep(pause)
        return response.raise_for_status()
