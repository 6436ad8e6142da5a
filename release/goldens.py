"""The texts whose scores a release must reproduce wherever it runs."""

import logging
from collections.abc import Sequence

from pydantic import ConfigDict

from guards.loading import load_guard
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Failure
from labcore.engine.errors import BadInput
from labcore.engine.values import Value
from serving import sample
from serving.manifest import Golden, GoldenPair
from serving.schema import MAX_TEXTS

log = logging.getLogger(__name__)

# Written for this purpose. Between them they reach each normalisation step, each caution, and a second window.
_TEXTS = (
    "Thanks!",
    "ok so we missed the ferry AGAIN, and honestly i blame the dog. he wouldn't get in the car. we ended up eating "
    "cold chips on the harbour wall for two hours, which was sort of fine, until the gulls worked out what we had.",
    "Regular maintenance plays a crucial role in extending the life of a bicycle. By cleaning the chain, checking the "
    "brakes and keeping the tyres inflated, riders can improve safety, reduce costs and enjoy a smoother journey.",
    "  \u201cNa\u00efve\u201d caf\u00e9 prices\u200b rose 4 % ( it 's true ) \U0001f600\r\n\r\n"
    "\u0410nd n\u043e one **knew**.",
    "Der Zug f\u00e4hrt heute nicht, weil die Br\u00fccke \u00fcber den Fluss noch immer gesperrt ist.",
    " ".join(f"Lock {n} opens at {n % 12 + 1}:{n * 7 % 60:02}." for n in range(1, 71)),
)


class OwnGolden(Value):
    model_config = ConfigDict(extra="ignore")

    text: str


def scored(bundle: Bundle, own: Sequence[str], tolerance: float) -> tuple[Golden, ...]:
    """A text within the tolerance of a band's edge could flip on another CPU through no fault, so it is left out."""
    texts, bands = list(dict.fromkeys([*_TEXTS, *own])), bundle.settings.bands
    if len(texts) > MAX_TEXTS:
        raise BadInput(f"a release takes up to {MAX_TEXTS - len(_TEXTS)} golden texts of your own")
    goldens = []
    for text, score in zip(texts, Detector.load(bundle).score(texts), strict=True):
        if isinstance(score, Failure):
            raise BadInput(f"the golden text {text[:40]!r} cannot be scored: {score.error}")
        if bands.distance_to_edge(score.log_odds) > tolerance:
            goldens.append(Golden(text=text, log_odds=score.log_odds, band=score.band))
        else:
            log.warning("The golden text %r is left out: it is within the tolerance of a band's edge.", text[:40])
    if not goldens:
        raise BadInput("every golden text is within the tolerance of a band's edge. Lower the tolerance.")
    return tuple(goldens)


def checked(bundle: Bundle) -> tuple[GoldenPair, ...]:
    rewrites = [sample.REWORDED, sample.INVENTED_SUBJECT, sample.BROKEN]
    results = load_guard(bundle).check(sample.SOURCE, rewrites)
    return tuple(
        GoldenPair(source=sample.SOURCE, rewrite=rewrite, passed=result.passed)
        for rewrite, result in zip(rewrites, results, strict=True)
    )
