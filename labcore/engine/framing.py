"""How a text becomes a local model's prompt, and its tokens a draft. Serving and training both go through this."""

from collections.abc import Sequence

from tokenizers import Tokenizer

from labcore.engine.completions import Completion
from labcore.engine.errors import BadInput, TooLarge
from labcore.engine.rewriter import SLOT, Local


def room_for(tokens: int) -> int:
    """A draft that runs on past this is no rewrite of its text."""
    return tokens * 3 // 2 + 12


class Framing:
    def __init__(self, tokenizer: Tokenizer, signature: Local, stop: Sequence[str]) -> None:
        self.signature, self.stop, self._tokenizer = signature, stop, tokenizer
        self._control = {token for token, each in tokenizer.get_added_tokens_decoder().items() if each.special}

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def prompt(self, text: str) -> list[int]:
        return self.encode(self.signature.template.replace(SLOT, text))

    def places(self, text: str) -> int:
        """The tokens that its prompt and its longest draft would take. BadInput if the model cannot take it."""
        own, most = self.encode(text), self.signature.max_tokens
        if self.has_control(own):
            raise BadInput("it holds one of the model's control tokens")
        if (places := len(self.prompt(text)) + room_for(len(own))) > most:
            raise TooLarge(f"it takes {places:,} tokens, and the model holds {most:,}")
        return places

    def has_control(self, tokens: Sequence[int]) -> bool:
        return not self._control.isdisjoint(tokens)

    def said(self, written: Sequence[int]) -> str:
        said: str = self._tokenizer.decode([token for token in written if token not in self.signature.stop_tokens])
        return said

    def has_ended(self, written: Sequence[int]) -> bool:
        said = self.said(written).lstrip() if self.stop else ""
        return written[-1] in self.signature.stop_tokens or any(stop in said for stop in self.stop)

    def goes_on(self, written: Sequence[int], own: Sequence[int]) -> bool:
        """`own` are the text's tokens."""
        return len(written) < room_for(len(own)) and not self.has_ended(written)

    def draft(self, written: Sequence[int]) -> Completion:
        said = self.said(written).lstrip()
        end = min((said.find(stop) for stop in self.stop if stop in said), default=None)
        return Completion(text=said[:end], finished=self.has_ended(written))
