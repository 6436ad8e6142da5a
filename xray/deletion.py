"""Deletion: how much the score falls when each word, and each sentence, is taken out.

[explanation] = by_deletion(detector, ["Some text."])
"""

import math
from collections.abc import Iterator, Sequence

from labcore.engine.detector import Detector, Failure, Score, tokens_of
from labcore.engine.network import Logits, Network, run_windows
from labcore.engine.sentences import sentence_spans
from labcore.engine.windows import Split
from labcore.engine.words import word_spans
from xray.explanation import Explanation, pushes

MOST_WORDS = 5_000  # taking a word out moves every window after it, so the work grows with the square of the length
_CHUNK_CHARACTERS = 400_000

Span = tuple[int, int]


def by_deletion(
    detector: Detector, texts: Sequence[str], rough: tuple[str, Network] | None = None
) -> list[Explanation | Failure]:
    """With `rough`, a named fast route scores the edited texts. The text's own score is always exact."""
    baseline = _empty_score(detector)
    return [
        _explain(detector, text, score, baseline, rough) if isinstance(score, Score) else score
        for text, score in zip(texts, detector.score(texts), strict=True)
    ]


def without(text: str, span: Span) -> str:
    """As a person would delete it: with the space before it, or else the one after."""
    before, after = text[: span[0]], text[span[1] :]
    if before.endswith(" ") and not after[:1].isalnum():
        return before[:-1] + after
    return before + after.removeprefix(" ")


def _explain(
    detector: Detector, text: str, score: Score, baseline: float, rough: tuple[str, Network] | None
) -> Explanation | Failure:
    words, sentences = word_spans(text), sentence_spans(text)
    if len(words) > MOST_WORDS:
        return Failure(error=f"deletion takes up to {MOST_WORDS:,} words, and this has {len(words):,}: use gradients")
    route, network = rough or ("exact", detector.network)
    whole, *rest = _rescored(detector.on(network), text, [*words, *sentences], baseline)
    values = [whole - each for each in rest]
    return Explanation(
        log_odds=score.log_odds,
        band=score.band,
        baseline_log_odds=baseline,
        baseline="an empty text",
        words=pushes(words, values[: len(words)]),
        sentences=pushes(sentences, values[len(words) :]),
        residual=score.log_odds - baseline - math.fsum(values[: len(words)]),
        converged=True,
        digest=score.digest,
        route=route,
    )


def _rescored(detector: Detector, text: str, spans: Sequence[Span], baseline: float) -> Iterator[float]:
    """The text's score, then its score without each span. A window that a deletion leaves alone is run once."""
    own = {tokens.tobytes() for tokens in tokens_of(detector.split_all([text]))}
    known: dict[bytes, Logits] = {}
    step = max(1, _CHUNK_CHARACTERS // len(text))
    edits: list[Span | None] = [None, *spans]
    for first in range(0, len(edits), step):
        splits = detector.split_all([without(text, span) if span else text for span in edits[first : first + step]])
        fresh = {key: tokens for tokens in tokens_of(splits) if (key := tokens.tobytes()) not in known}
        known |= zip(fresh, run_windows(detector.network, list(fresh.values())), strict=True)
        answers = detector.conclude_all(splits, [known[tokens.tobytes()] for tokens in tokens_of(splits)])
        # The only edit that cannot be scored is one that leaves nothing.
        yield from (answer.log_odds if isinstance(answer, Score) else baseline for answer in answers)
        known = {key: known[key] for key in own}


def _empty_score(detector: Detector) -> float:
    """A model that cannot read an empty window has no opinion of it."""
    window = detector.splitter.empty()
    logits = detector.network.run([window.tokens])[0] if len(window.tokens) else [math.nan]
    if not all(map(math.isfinite, logits)):
        return detector.spec.settings.calibration.apply(0.0)
    return detector.conclude(Split([window], ()), [logits]).log_odds
