"""The scorer: how far a frozen detector's score falls when spans are taken out. It is never given a reason."""

from collections.abc import Sequence
from functools import reduce

from labcore.engine.detector import Detector
from labcore.engine.network import run_windows
from labcore.engine.windows import Split, Window
from xray.deletion import Span, empty_score, without


def falls(detector: Detector, text: str, removals: Sequence[Sequence[Span]]) -> list[float]:
    """For each removal, the log-odds of the text less its log-odds without those spans.

    Windows keep their places. If the words after a span moved up, every later window would change, and the span
    would be blamed for that.
    """
    [split] = detector.split_all([text])
    assert isinstance(split, Split)
    places = [(window.start, window.end) for window in split.windows]
    edits = [[_piece(text, place, spans) for place in places] for spans in [(), *removals]]
    pieces = list(dict.fromkeys(piece for edit in edits for piece in edit))
    windows: dict[str, Window] = {
        piece: each.windows[0]
        for piece, each in zip(pieces, detector.split_all(pieces), strict=True)
        if isinstance(each, Split)
    }
    logits = dict(zip(windows, run_windows(detector.network, [each.tokens for each in windows.values()]), strict=True))

    def log_odds(edit: list[str]) -> float:
        if not (left := [piece for piece in edit if piece in windows]):
            return empty_score(detector)
        return detector.conclude(Split([windows[p] for p in left], ()), [logits[p] for p in left]).log_odds

    whole, *rest = map(log_odds, edits)
    return [whole - each for each in rest]


def _piece(text: str, place: Span, spans: Sequence[Span]) -> str:
    start, end = place
    inside = [
        (max(left, start) - start, min(right, end) - start) for left, right in spans if left < end and right > start
    ]
    return reduce(without, sorted(inside, reverse=True), text[start:end])
