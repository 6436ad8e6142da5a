"""Spelling and grammar mistakes, as LanguageTool finds them.

with open_checker(home) as checker:
    checker.check(["She go home."])  # [[Mistake(start=4, end=6, rule="HE_VERB_AGR")]]
"""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from importlib.util import find_spec
from ipaddress import ip_address
from typing import TYPE_CHECKING

import httpx

from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.hardware import cores
from labcore.engine.sentences import sentence_spans
from labcore.engine.values import Value, hash_json
from labcore.store.home import Home
from xray import languagetool
from xray.languagetool import NotInstalled

if TYPE_CHECKING:
    from language_tool_python import LanguageTool, Match

__all__ = ["Checker", "Mistake", "NotInstalled", "open_checker"]

FORMAT = 1  # goes up when the same answer from the server would give other mistakes
PIECE_CHARACTERS = 5_000
MOST_THREADS = 4  # each one has a copy of the rules in the server's heap

_ERROR_TYPES = ("duplication", "grammar", "misspelling")
_ERROR_CATEGORIES = ("CONFUSED_WORDS", "GRAMMAR", "TYPOS")
_HINT_TYPES = ("locale-violation", "register", "style", "whitespace")
# Switched off in the server, where a hint can hide an error that it overlaps.
_HINT_CATEGORIES = ("PUNCTUATION", "REDUNDANCY", "REPETITIONS_STYLE", "STYLE", "TYPOGRAPHY")

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_NOT_ONE_UNIT = re.compile(r"[\ud800-\udfff\U00010000-\U0010ffff]")
_QUOTED_WORDS = re.compile(r"(?:(?<=_COMPOUNDS)|(?<=_REPLACE))_.*")  # EN_COMPOUNDS_SELF_DRIVING


class Mistake(Value):
    start: int
    end: int
    rule: str


class Checker:
    """Made by `open_checker`. `scope` names all that its results depend on, apart from the text."""

    def __init__(
        self,
        address: Callable[[], str],
        language: str,
        version: str,
        build: str,
        stop: Callable[[], None] = lambda: None,
    ) -> None:
        self._address, self._stop = address, stop
        self.language = language
        self.version = version
        counted = [FORMAT, PIECE_CHARACTERS, _ERROR_TYPES, _ERROR_CATEGORIES, _HINT_TYPES, _HINT_CATEGORIES]
        self.scope = f"languagetool/{version}/{language}/{hash_json([build, counted])}"

    def check(self, texts: Sequence[str]) -> list[list[Mistake]]:
        """Each text's mistakes, from left to right."""
        found: list[list[Mistake]] = [[] for _ in texts]
        pieces = [(index, *piece) for index, text in enumerate(texts) for piece in _pieces(_sendable(text))]
        if pieces:
            client = self._client
            with ThreadPoolExecutor(min(cores(), MOST_THREADS)) as pool:
                answers = pool.map(lambda piece: _ask(client, *piece[1:]), pieces)
                for (index, _, _), mistakes in zip(pieces, answers, strict=True):
                    found[index] += mistakes
        return found

    def rest(self) -> None:
        """Stop the local server, to free its memory. Another check would start it again."""
        vars(self).pop("_client", None)
        self._stop()

    @cached_property
    def _client(self) -> LanguageTool:
        from language_tool_python import LanguageTool

        url = self._address()
        # An empty proxy overrides the environment's, where None would not.
        proxies = {"http": "", "https": ""} if _is_loopback(url) else None
        with _answering(url):
            try:
                client = LanguageTool(self.language, remote_server=f"{url}/", proxies=proxies)
            except ValueError:
                raise BadInput(f'LanguageTool at {url} has no language "{self.language}". Try en-US.') from None
        client.disabled_categories = set(_HINT_CATEGORIES)
        return client


@contextmanager
def open_checker(home: Home, url: str | None = None, language: str = "en-US") -> Iterator[Checker]:
    """A checker on the server at `url`, or else on the local one, which starts when it is first needed."""
    if find_spec("language_tool_python") is None:
        missing = NotInstalled if url is None else Unavailable
        raise missing("LanguageTool's client is not installed. Run `pip install 'paritylab[languagetool]'`.")
    if url is not None:
        root = url.rstrip("/").removesuffix("/v2")
        yield Checker(lambda: root, language, *_identify(root, language))
        return
    build = languagetool.server_digest(home)
    with ExitStack() as stack:
        yield Checker(
            lambda: stack.enter_context(languagetool.local_server(home)),
            language,
            languagetool.VERSION,
            build,
            stack.close,
        )


def _identify(url: str, language: str) -> tuple[str, str]:
    """The server's version and build, which the wrapper does not pass on."""
    try:
        form = {"language": language, "text": "Hello."}
        answer = httpx.post(f"{url}/v2/check", data=form, timeout=120, trust_env=not _is_loopback(url))
    except httpx.InvalidURL, httpx.UnsupportedProtocol:
        raise BadInput(f'"{url}" is not the address of a server. Write it like http://localhost:8081.') from None
    except httpx.HTTPError as error:
        raise Unavailable(f"LanguageTool at {url} did not answer: {error}. Check that it is running.") from None
    if answer.status_code == httpx.codes.BAD_REQUEST and "language" in answer.text:
        raise BadInput(f'LanguageTool at {url} has no language "{language}". Try en-US.')
    try:
        software = answer.json()["software"]
        return str(software["version"]), hash_json(software)
    except ValueError, KeyError, TypeError:
        said = f"{answer.status_code} {answer.text[:200]!r}"
        raise Unavailable(f"{url} did not answer as LanguageTool does: {said}. Check the address.") from None


def _is_loopback(url: str) -> bool:
    host = httpx.URL(url).host
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _sendable(text: str) -> str:
    """The text with every character in its place, and each one a single UTF-16 unit."""
    # LanguageTool counts UTF-16 units; Python counts code points. The wrapper converts starts but not lengths,
    # through a cache that threads share. With a smaller emoji standing in, there is nothing to convert.
    return _NOT_ONE_UNIT.sub("\u263a", _CONTROL.sub(" ", text))


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Parts that fit a server's limits, with their offsets: cut between sentences, or else between words."""
    start = 0
    while start < len(text):
        piece = text[start : start + PIECE_CHARACTERS]
        if start + len(piece) < len(text):
            sentences = sentence_spans(piece)
            cut = sentences[-1][0] if len(sentences) > 1 else max(map(piece.rfind, " \n\t")) + 1
            piece = piece[: cut or None]
        if piece.strip():
            yield start, piece
        start += len(piece)


def _ask(client: LanguageTool, offset: int, piece: str) -> list[Mistake]:
    # A server that runs out of time gives part of an answer only if asked to, and the wrapper does not ask.
    with _answering(client.url):
        matches = client.check(piece)
    mistakes = (
        Mistake(
            start=offset + match.offset,
            end=offset + match.offset + match.error_length,
            rule=_QUOTED_WORDS.sub("", match.rule_id),
        )
        for match in filter(_is_error, matches)
    )
    return sorted(mistakes, key=lambda mistake: (mistake.start, mistake.end, mistake.rule))


def _is_error(match: Match) -> bool:
    kind = match.rule_issue_type
    return kind not in _HINT_TYPES and (kind in _ERROR_TYPES or match.category in _ERROR_CATEGORIES)


@contextmanager
def _answering(url: str) -> Iterator[None]:
    from language_tool_python.exceptions import LanguageToolError

    try:
        yield
    except (LanguageToolError, KeyError, TypeError) as error:  # the last two: JSON of another shape
        said = str(error).partition("\n")[0][:300]
        raise Unavailable(f"LanguageTool at {url} failed: {said!r}. Check the server, and run this again.") from None
