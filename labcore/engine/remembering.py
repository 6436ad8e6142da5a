"""For work that scores many variants of a text, most of whose windows are the same."""

from collections.abc import Sequence

from labcore.engine.network import Logits, Network
from labcore.engine.windows import Tokens

_REMEMBERED = 10_000


class Remembering:
    """A network that runs no window twice."""

    def __init__(self, network: Network) -> None:
        self.streams, self.padded, self.batch_tokens = network.streams, network.padded, network.batch_tokens
        self._network, self._known = network, dict[bytes, Logits]()

    def run(self, batch: Sequence[Tokens]) -> list[Logits]:
        known = self._known = self._known if len(self._known) < _REMEMBERED else {}
        if fresh := {key: tokens for tokens in batch if (key := tokens.tobytes()) not in known}:
            known.update(zip(fresh, self._network.run(list(fresh.values())), strict=True))
        return [known[tokens.tobytes()] for tokens in batch]
