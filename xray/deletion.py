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
    baseline = empty_score(detector)
    return [_explain(detector, text, baseline, rough) for text in texts]


def without(text: str, span: Span) -> str:
    """As a person would delete it: with the space before it, or else the one after."""
    before, after = text[: span[0]], text[span[1] :]
    if before.endswith(" ") and not after[:1].isalnum():
        return before[:-1] + after
    return before + after.removeprefix(" ")


def _explain(
    detector: Detector, text: str, baseline: float, rough: tuple[str, Network] | None
) -> Explanation | Failure:
    [split] = detector.split_all([text])
    if isinstance(split, Failure):
        return split
    words, sentences = word_spans(text), sentence_spans(text)
    if len(words) > MOST_WORDS:
        return Failure(error=f"deletion takes up to {MOST_WORDS:,} words, and this has {len(words):,}: use gradients")
    route, network = rough or ("exact", detector.network)
    whole, *rest = _rescored(detector.on(network), text, split, [*words, *sentences])
    score = detector.score([text])[0] if rough else whole
    assert isinstance(whole, Score)
    assert isinstance(score, Score)
    # The only edit that cannot be scored is one that leaves nothing.
    values = [whole.log_odds - (each.log_odds if isinstance(each, Score) else baseline) for each in rest]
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


def _rescored(detector: Detector, text: str, split: Split, spans: Sequence[Span]) -> Iterator[Score | Failure]:
    """The text's score, then its score without each span. A window that a deletion leaves alone is run once."""
    own = {tokens.tobytes() for tokens in tokens_of([split])}
    known: dict[bytes, Logits] = {}
    step = max(1, _CHUNK_CHARACTERS // len(text))
    edits: list[Span | None] = [None, *spans]
    for first in range(0, len(edits), step):
        splits = detector.split_all([without(text, span) if span else text for span in edits[first : first + step]])
        fresh = {key: tokens for tokens in tokens_of(splits) if (key := tokens.tobytes()) not in known}
        known |= zip(fresh, run_windows(detector.network, list(fresh.values())), strict=True)
        yield from detector.conclude_all(splits, [known[tokens.tobytes()] for tokens in tokens_of(splits)])
        known = {key: known[key] for key in own}


def empty_score(detector: Detector) -> float:
    """A model that cannot read an empty window has no opinion of it."""
    window = detector.splitter.empty()
    logits = detector.network.run([window.tokens])[0] if len(window.tokens) else [math.nan]
    if not all(map(math.isfinite, logits)):
        return detector.spec.settings.calibration.apply(0.0)
    return detector.conclude(Split([window], ()), [logits]).log_odds
