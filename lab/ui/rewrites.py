"""The page's rewrites."""

import threading
from collections.abc import Sequence

from lab.rewriting import Rewriting
from lab.ui.desk import Abandoned
from lab.ui.stock import installed
from labcore.engine.errors import Unavailable
from labcore.engine.hardware import release_memory
from labcore.store.home import Home
from serving.rewriting.results import Rewrite

SECONDS = 120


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
