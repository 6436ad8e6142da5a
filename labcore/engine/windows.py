"""How a text becomes the windows of tokens that a model reads."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from tokenizers import Encoding, Tokenizer, normalizers

from labcore.engine.errors import BadInput, TooLarge
from labcore.engine.normalisation import Normalisation
from labcore.engine.scope import Caution, Scope
from labcore.engine.sentences import sentence_spans
from labcore.engine.values import Value

MAX_TEXT_BYTES = 2_000_000

Tokens = NDArray[np.int64]
Combine = Literal["weighted-mean", "mean", "weighted-mean-probability", "mean-probability", "median", "max", "min"]


class WindowPolicy(Value):
    size: int = Field(ge=8, description="Tokens in a window, the model's special tokens included.")
    overlap: int = Field(default=0, ge=0, description="Tokens that a window shares with the one before.")
    split: Literal["tokens", "sentences"] = "tokens"
    combine: Combine = "weighted-mean"
    truncate: bool = Field(default=False, description="Score the first window alone.")


@dataclass(frozen=True)
class Window:
    start: int
    end: int
    tokens: Tokens
    offsets: Tokens  # where each of the text's own tokens starts and ends in it

    @property
    def weight(self) -> int:
        return len(self.offsets)


@dataclass(frozen=True)
class Split:
    windows: Sequence[Window]
    cautions: tuple[Caution, ...]


def check_text(text: str) -> None:
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise BadInput(f"the text holds half of a UTF-16 surrogate pair at character {error.start}") from None
    if size > MAX_TEXT_BYTES:
        raise TooLarge(f"the text is {size:,} bytes, and the limit is {MAX_TEXT_BYTES:,}: send it in parts")
    if not text.strip():
        raise BadInput("the text is empty")


def normalising(tokenizer: Tokenizer, normalisation: Normalisation) -> Tokenizer:
    """A tokenizer that runs our steps before its own."""
    if not (steps := normalisation.normalizers()):
        return tokenizer
    copy = Tokenizer.from_str(tokenizer.to_str())
    own = copy.normalizer
    copy.normalizer = normalizers.Sequence(steps if own is None else [*steps, own])
    return copy


class Splitter:
    def __init__(self, tokenizer: Tokenizer, policy: WindowPolicy, scope: Scope | None = None) -> None:
        self._tokenizer, self._policy, self._scope = tokenizer, policy, scope or Scope()
        probe = tokenizer.post_process(tokenizer.encode("a", add_special_tokens=False))
        own = [place for place, special in enumerate(probe.special_tokens_mask) if not special] or [1, 0]
        self._prefix, self._suffix = probe.ids[: own[0]], probe.ids[own[-1] + 1 :]
        self.opening = len(self._prefix)
        self.room = policy.size - len(self._prefix) - len(self._suffix)
        if policy.overlap >= self.room:
            raise BadInput(f"windows.overlap must be below {self.room}, the tokens of text that fit in a window")

    def split(self, text: str) -> Split:
        check_text(text)
        whole = self._encode(text)
        if not len(whole):
            raise BadInput("the text holds nothing that the model can read")
        cautions = self._cautions(text)
        if len(whole) <= self.room:
            return Split([self._window(0, len(text), whole.ids, whole.offsets)], cautions)
        if self._policy.split == "sentences":
            windows = self._at_sentences(text, whole)
        else:
            windows = self._at_tokens(whole, 0, len(text))
        if self._policy.truncate:
            return Split([next(windows)], ("truncated", *cautions))
        return Split(list(windows), cautions)

    def empty(self) -> Window:
        """A window with no text in it."""
        return self._window(0, 0, [], [])

    def own(self, window: Window) -> slice:
        """Where the text's own tokens lie among the special ones."""
        return slice(self.opening, self.opening + window.weight)

    def _cautions(self, text: str) -> tuple[Caution, ...]:
        if self._scope.is_everything:
            return ()
        normalizer = self._tokenizer.normalizer
        return tuple(self._scope.cautions(text if normalizer is None else normalizer.normalize_str(text)))

    def _at_tokens(self, encoding: Encoding, start: int, end: int) -> Iterator[Window]:
        """The same windows as transformers' `return_overflowing_tokens`, with `overlap` as its stride."""
        ids, offsets, overlap = encoding.ids, encoding.offsets, self._policy.overlap
        for first in range(0, len(ids) - overlap, self.room - overlap):
            after = first + self.room
            # Spans take in the spaces between tokens, so that together they cover the text.
            left = start + offsets[first][0] if first else start
            right = start + max(offsets[after - 1][1], offsets[after][0]) if after < len(ids) else end
            yield self._window(left, right, ids[first:after], offsets[first:after], start)

    def _at_sentences(self, text: str, whole: Encoding) -> Iterator[Window]:
        """As many whole sentences as fit, tokenised as a text of their own."""
        spans = sentence_spans(text)
        token_ends = [end for _, end in whole.offsets]
        before = [bisect_right(token_ends, start) for start, _ in spans]
        through = [bisect_right(token_ends, end) for _, end in spans]
        first = done = 0
        while done < len(spans):
            last = max(done, bisect_right(through, before[first] + self.room) - 1)
            start = spans[first][0]
            # Tokenised apart, the same sentences can take a token or two more.
            while len(piece := self._encode(text[start : spans[last][1]])) > self.room and last > done:
                last -= 1
            if len(piece) > self.room and first < done:
                first += 1  # give up overlap before cutting a sentence
                continue
            if len(piece) > self.room:
                yield from self._at_tokens(piece, start, spans[last][1])
            elif len(piece):
                yield self._window(start, spans[last][1], piece.ids, piece.offsets, start)
            done = last + 1
            repeated = bisect_left(before, through[last] - self._policy.overlap)
            first = min(done, max(first + 1, repeated))

    def _encode(self, text: str) -> Encoding:
        # Unlike `encode`, this lets other threads run.
        encoding: Encoding = self._tokenizer.encode_batch([text], add_special_tokens=False)[0]
        return encoding

    def _window(
        self, start: int, end: int, ids: Sequence[int], offsets: Sequence[tuple[int, int]], shift: int = 0
    ) -> Window:
        tokens = np.array([*self._prefix, *ids, *self._suffix], dtype=np.int64)
        return Window(start, end, tokens, np.array(offsets, dtype=np.int64).reshape(-1, 2) + shift)
