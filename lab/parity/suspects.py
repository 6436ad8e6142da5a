"""The settings that usually differ between a lab and production, the likeliest first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from lab.parity.report import Cause
from labcore.engine.normalisation import Normalisation, Replacement, Step
from labcore.engine.scale import Calibration
from labcore.engine.settings import DetectorSpec
from labcore.engine.windows import Combine

_LONGEST_CUT = 100_000  # a regular expression counts no further
_ROUNDNESS = (512, 500, 256, 128, 100, 64, 50, 32, 16, 10, 8, 2, 1)
_OVERLAPS = (0, 64, 128, 50, 32, 256, 100, 16, 8)
_STEP_SETS: tuple[tuple[Step, ...], ...] = (
    *((step,) for step in get_args(Step)),
    ("newlines", "strip"),
    ("lowercase", "whitespace"),
    ("nfkc", "whitespace"),
    ("quotes", "whitespace"),
    ("nfkc", "invisible", "lookalikes", "quotes", "whitespace"),
)


@dataclass(frozen=True)
class Suspect:
    cause: Cause
    finding: str  # completes "Production ..."
    spec: DetectorSpec
    patience: int = 2  # texts that it may fail to explain before it has explained one


def with_settings(spec: DetectorSpec, **changes: Any) -> DetectorSpec:
    return spec.model_copy(update={"settings": spec.settings.model_copy(update=changes)})


def suspects(
    spec: DetectorSpec, matching: Sequence[str], differing: Sequence[str], tokens: Callable[[str], int]
) -> Iterator[Suspect]:
    """Where production cuts a text lies between the lengths of the texts that match and of those that differ."""

    def cuts(length: Callable[[str], int], limit: int) -> list[int]:
        shortest = min(map(length, differing))
        longest = max((each for each in map(length, matching) if each < shortest), default=0)
        between = range(max(longest, 8), min(shortest, limit))
        return sorted(between, key=lambda size: ([size % step == 0 for step in _ROUNDNESS].index(True), -size))[:12]

    limit = spec.signature.max_tokens
    sizes = list(dict.fromkeys([spec.settings.windows.size, min(limit, 512), *cuts(tokens, limit), limit]))
    yield from _readouts(spec)
    yield from _truncations(spec, sizes)
    yield from _normalisations(spec)
    yield from _window_policies(spec, sizes[:4])
    for count in cuts(len, _LONGEST_CUT):
        yield _cut(spec, f"{count} characters", rf"\A[\s\S]{{{count}}}")
    for count in cuts(lambda text: len(text.split()), _LONGEST_CUT):
        yield _cut(spec, f"{count} words", rf"\A(?:\s*+\S++){{{count}}}")


def _cut(spec: DetectorSpec, length: str, kept: str) -> Suspect:
    now = spec.settings.normalisation
    cutting = now.model_copy(update={"replace": (*now.replace, Replacement(pattern=rf"{kept}\K[\s\S]+", by=""))})
    return Suspect("truncation", f"scores only the first {length}", with_settings(spec, normalisation=cutting), 1)


def _readouts(spec: DetectorSpec) -> Iterator[Suspect]:
    labels, settings = spec.signature.labels, spec.settings
    if len(labels) == 1:
        inverse = Calibration(slope=-settings.calibration.slope, intercept=settings.calibration.intercept)
        yield Suspect("flipped label", "reads the output the other way round", with_settings(spec, calibration=inverse))
        return
    choices: list[tuple[str, ...]] = [(label,) for label in labels]
    if spec.signature.activation == "softmax":
        choices += [tuple(other for other in labels if other != label) for label in labels]
    for choice in dict.fromkeys(choices):
        if choice != settings.ai_labels:
            yield Suspect("flipped label", f"reads {' and '.join(choice)} as AI", with_settings(spec, ai_labels=choice))
    if spec.signature.activation == "softmax" and len(settings.ai_labels) == 1:
        alone = spec.model_copy(update={"signature": spec.signature.model_copy(update={"activation": "sigmoid"})})
        yield Suspect("another scale", "takes the AI logit alone, where the model was trained for a softmax", alone)


def _windowed(spec: DetectorSpec, **changes: Any) -> DetectorSpec:
    return with_settings(spec, windows=spec.settings.windows.model_copy(update=changes))


def _truncations(spec: DetectorSpec, sizes: Sequence[int]) -> Iterator[Suspect]:
    for size in sizes:
        cut = _windowed(spec, size=size, overlap=0, split="tokens", truncate=True)
        yield Suspect("truncation", f"scores only the first {size} tokens", cut, patience=1)


def _normalisations(spec: DetectorSpec) -> Iterator[Suspect]:
    now = spec.settings.normalisation
    added = [(*now.steps, *(step for step in steps if step not in now.steps)) for steps in _STEP_SETS]
    dropped = [tuple(other for other in now.steps if other != step) for step in now.steps]
    options = [Normalisation(), *(now.model_copy(update={"steps": steps}) for steps in [*dropped, *added])]
    for option in dict.fromkeys(options):
        finding = f"normalises text ({', '.join(option.steps)})" if option.steps else "does not normalise text"
        yield Suspect("normalisation", finding, with_settings(spec, normalisation=option), patience=3)


def _window_policies(spec: DetectorSpec, sizes: Sequence[int]) -> Iterator[Suspect]:
    cause: Cause = "truncation" if spec.settings.windows.truncate else "another window policy"
    for size in sizes:
        overlaps = dict.fromkeys([spec.settings.windows.overlap, *_OVERLAPS, size // 4, size // 2])
        cuts = [("tokens", overlap) for overlap in overlaps if overlap <= size // 2]
        for split, overlap in [cuts[0], ("sentences", 0), *cuts[1:]]:
            for rule in get_args(Combine):
                policy = _windowed(spec, size=size, overlap=overlap, split=split, combine=rule, truncate=False)
                finding = (
                    f"scores whole texts in windows of {size} tokens (split at {split}, overlap {overlap}, {rule})"
                )
                yield Suspect(cause, finding, policy, patience=1)
