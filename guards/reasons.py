"""Why a guard rejected a rewrite, and where."""

from labcore.engine.values import Value


class Span(Value):
    """Code points of the original string."""

    start: int
    end: int


class Reason(Value):
    kind: str
    message: str
    source: tuple[Span, ...] = ()
    rewrite: tuple[Span, ...] = ()
