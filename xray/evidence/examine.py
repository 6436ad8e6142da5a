"""One text's evidence.

evidence = examine(detector, AttributionMarker(detector), "Some text.")
"""

from labcore.engine.detector import Detector, Failure
from labcore.engine.errors import BadInput, TooLarge
from labcore.engine.scale import Band
from labcore.engine.scope import Caution
from labcore.engine.values import Value
from labcore.engine.words import word_spans
from xray.evidence.faithfulness import Faithfulness, check
from xray.evidence.scorer import falls
from xray.evidence.spans import Marker, ScoredSpan, aggregate

MOST_WORDS, MOST_CHARACTERS = 5_000, 50_000


class Evidence(Value):
    log_odds: float
    band: Band
    cautions: tuple[Caution, ...]
    spans: tuple[ScoredSpan, ...]
    aggregate: float | None
    faithfulness: Faithfulness | None = None
    marker: str
    digest: str


def examine(detector: Detector, marker: Marker, text: str, seed: int = 0) -> Evidence:
    return checked(detector, text, marked(detector, marker, text), seed)


def marked(detector: Detector, marker: Marker, text: str) -> Evidence:
    """The marker picks spans and gives reasons. The detector rates them, and is given their places alone."""
    if len(text) > MOST_CHARACTERS or len(word_spans(text)) > MOST_WORDS:
        raise TooLarge(
            f"spans are marked in up to {MOST_WORDS:,} words and {MOST_CHARACTERS:,} characters: take a part"
        )
    [score] = detector.score([text])
    if isinstance(score, Failure):
        raise BadInput(score.error)
    marks = marker.mark(text)
    spans = tuple(map(ScoredSpan.of, marks, falls(detector, text, [[mark.span] for mark in marks]), strict=True))
    return Evidence(
        log_odds=score.log_odds,
        band=score.band,
        cautions=score.cautions,
        spans=spans,
        aggregate=aggregate(spans),
        marker=marker.name,
        digest=score.digest,
    )


def checked(detector: Detector, text: str, evidence: Evidence, seed: int = 0) -> Evidence:
    return evidence.model_copy(update={"faithfulness": check(detector, text, evidence.spans, seed)})
