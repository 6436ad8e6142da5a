"""The page's rewrites, and how each paragraph's words changed."""

import re
import threading
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal

from lab.rewriting import Rewriting
from lab.ui.desk import Abandoned
from lab.ui.stock import installed
from labcore.engine.errors import Unavailable
from labcore.engine.hardware import release_memory
from labcore.store.home import Home
from serving.rewriting.results import Rewrite

SECONDS = 120
_PIECES = re.compile(r"\s+|\w+(?:['\u2019]\w+)*|.", re.DOTALL)

Edit = tuple[Literal["same", "removed", "added"], str]


class Rewrites:
    """One at a time, with the last rewriter kept in memory."""

    def __init__(self, home: Home, guards: Sequence[str], detector: str) -> None:
        self._home, self._guards, self._detector = home, guards, detector
        self._turn = threading.Lock()
        self._last: Rewriting | None = None

    def rewriters(self) -> list[str]:
        return list(installed(self._home, "rewriter"))

    def missing_guards(self) -> list[str]:
        return [name for name in self._guards if not self._home.models.find(name)]

    def rewrite(self, name: str, text: str, seed: int, stop: threading.Event) -> Rewrite:
        bundle = installed(self._home, "rewriter").get(name)
        if missing := [*([] if bundle else [name]), *self.missing_guards()]:
            raise Unavailable(f"not installed: {', '.join(missing)}. See `lab models install`.")
        assert bundle
        with self._turn:
            if stop.is_set():
                raise Abandoned
            if not self._last or self._last.bundle.digest != bundle.digest:
                self._last = Rewriting(self._home, bundle, self._guards, self._detector, cache=False)
                release_memory()
            return self._last.rewrite(text, seed=seed, seconds=SECONDS)


def word_diff(before: str, after: str) -> Iterator[Edit]:
    """Without the additions it is `before`, and without the removals `after`."""
    old, new = _PIECES.findall(before), _PIECES.findall(after)
    # White space that matches by chance would cut one changed phrase into many.
    for tag, a, b, c, d in SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes():
        removed, added = "".join(old[a:b]), "".join(new[c:d])
        edits: list[Edit] = [("same", added)] if tag == "equal" else [("removed", removed), ("added", added)]
        yield from (edit for edit in edits if edit[1])
