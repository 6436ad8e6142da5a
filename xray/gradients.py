"""Integrated gradients, from the same text with every token hidden.

[explanation] = by_gradients(detector, opened, ["Some text."])

A detector's score moves in a few sharp turns along the path, which evenly spread steps miss. The error of any stretch
of the path is known exactly: what it attributes, less what the score moved. So the worst stretch is halved until
the errors, added without their signs, are within the tolerance. Simpson's rule lets every point be used again.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

from labcore.engine.detector import Detector, Failure, Score, tokens_of
from labcore.engine.hardware import cores
from labcore.engine.network import run_windows
from labcore.engine.scale import combine
from labcore.engine.sentences import sentence_spans
from labcore.engine.settings import DetectorSpec
from labcore.engine.windows import Combine, Split, Window
from labcore.engine.words import word_and_mark_spans
from labcore.stats.resampling import Floats
from xray.explanation import Explanation, Push, pushes
from xray.opened import Opened, streams

RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 0.01, 0.05
MOST_POINTS = 400  # for each window
_FIRST_STRETCHES = 4
_COMBINING_STEPS = 16


@dataclass(frozen=True)
class _Point:
    at: float
    log_odds: float
    slopes: Floats  # of the log-odds along the path, for each of the text's tokens


@dataclass(frozen=True)
class _Stretch:
    window: int
    weight: float  # of its window in the text's score
    start: _Point
    middle: _Point
    end: _Point

    @cached_property
    def attributed(self) -> Floats:
        mean = (self.start.slopes + 4 * self.middle.slopes + self.end.slopes) / 6
        return self.weight * (self.end.at - self.start.at) * mean

    @cached_property
    def error(self) -> float:
        return abs(float(self.attributed.sum()) - self.weight * (self.end.log_odds - self.start.log_odds))

    def __lt__(self, other: _Stretch) -> bool:
        return self.error > other.error  # the worst comes first out of a heap


Sampler = Callable[[int, Sequence[float]], list[_Point]]
"""Points on the path of one of a text's windows."""


def by_gradients(
    detector: Detector, opened: Opened, texts: Sequence[str], most_points: int = MOST_POINTS
) -> list[Explanation | Failure]:
    """One answer for each text, in order."""
    # One text seldom has enough points ready to keep every core busy, so several are refined at once.
    with ThreadPoolExecutor(cores()) as drivers, streams() as pool:
        return list(drivers.map(partial(_explain, detector, opened, pool, most_points), texts))


def _explain(detector: Detector, opened: Opened, pool: Executor, most_points: int, text: str) -> Explanation | Failure:
    [split] = detector.split_all([text])
    if isinstance(split, Failure):
        return split
    own = detector.splitter.own
    hidden = replace(split, windows=[_hidden(window, own(window), opened.blank) for window in split.windows])
    score, baseline = (_score(detector, each) for each in (split, hidden))
    distance = score.log_odds - baseline.log_odds
    tolerance = max(RELATIVE_TOLERANCE * abs(distance), ABSOLUTE_TOLERANCE)

    def sample(index: int, places: Sequence[float]) -> list[_Point]:
        window = split.windows[index]
        return list(pool.map(partial(_point, detector.spec, opened, window, own(window)), places))

    stretches = _first_stretches(sample, baseline, score, detector.spec.settings.windows.combine)
    error = _refine(stretches, sample, tolerance, most_points * len(split.windows))
    tokens = [np.zeros(window.weight) for window in split.windows]
    for stretch in stretches:
        tokens[stretch.window] += stretch.attributed
    values = np.concatenate(tokens)
    # A token belongs where its last character is, since some tokens begin with the space before their word.
    places = np.concatenate([np.maximum(w.offsets[:, 0], w.offsets[:, 1] - 1) for w in split.windows])
    residual = distance - math.fsum(values)
    return Explanation(
        log_odds=score.log_odds,
        band=score.band,
        baseline_log_odds=baseline.log_odds,
        baseline=f"every token replaced by {opened.blank_name}",
        words=_summed(word_and_mark_spans(text), places, values),
        sentences=_summed(sentence_spans(text), places, values),
        residual=residual,
        converged=max(error, abs(residual)) <= tolerance,
        digest=score.digest,
        path_error=error,
        points=2 * len(stretches) + len(split.windows),
    )


def _score(detector: Detector, split: Split) -> Score:
    return detector.conclude(split, run_windows(detector.network, tokens_of([split])))


def _hidden(window: Window, own: slice, blank: int) -> Window:
    tokens = window.tokens.copy()
    tokens[own] = blank
    return replace(window, tokens=tokens)


def _first_stretches(sample: Sampler, baseline: Score, score: Score, rule: Combine) -> list[_Stretch]:
    stretches = []
    for index, weight in enumerate(_window_weights(rule, baseline, score)):
        points = sample(index, np.linspace(0, 1, 2 * _FIRST_STRETCHES + 1).tolist())
        # The ends are the exact path's, so that completeness is measured against the score that users see.
        points[0] = replace(points[0], log_odds=baseline.windows[index].log_odds)
        points[-1] = replace(points[-1], log_odds=score.windows[index].log_odds)
        stretches += [_Stretch(index, weight, *points[first : first + 3]) for first in range(0, len(points) - 1, 2)]
    return stretches


def _refine(stretches: list[_Stretch], sample: Sampler, tolerance: float, most_points: int) -> float:
    """Halve the worst stretch, in place, until the path is good enough. Returns the error that is left."""
    heapq.heapify(stretches)
    error = math.fsum(stretch.error for stretch in stretches)
    while error > tolerance and 2 * len(stretches) < most_points:
        worst = heapq.heappop(stretches)
        start, middle, end = worst.start, worst.middle, worst.end
        left, right = sample(worst.window, [(start.at + middle.at) / 2, (middle.at + end.at) / 2])
        error -= worst.error
        for half in (replace(worst, middle=left, end=middle), replace(worst, start=middle, middle=right)):
            heapq.heappush(stretches, half)
            error += half.error
    return error


def _point(spec: DetectorSpec, opened: Opened, window: Window, own: slice, at: float) -> _Point:
    """Captum's integral over a stretch of no length, which is the gradient there."""
    scores: list[float] = []

    def log_odds(presence: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(presence, (own.start, len(window.tokens) - own.stop), value=1.0)
        values = _log_odds(spec, opened.logits(window.tokens, padded))
        scores.extend(values.tolist())
        return values

    here = torch.full((1, window.weight), at)
    slopes = IntegratedGradients(log_odds, multiply_by_inputs=False).attribute(here, baselines=here, n_steps=1)
    return _Point(at, scores[0], slopes[0].double().numpy())


def _log_odds(spec: DetectorSpec, logits: Tensor) -> Tensor:
    """`DetectorSpec.raw_score` and the calibration, in a form that has a gradient."""
    ai = torch.tensor(spec.is_ai)
    raw = logits[:, ai].logsumexp(1)
    if spec.signature.activation == "softmax":
        raw = raw - logits[:, ~ai].logsumexp(1)
    return spec.settings.calibration.slope * raw + spec.settings.calibration.intercept


def _window_weights(rule: Combine, baseline: Score, score: Score) -> Floats:
    """How far the text's score moves for each unit that a window's does, on the way from the baseline.

    The windows take small steps in turn, so the moves add up exactly under any rule, even a median.
    """
    start, end = (np.array([window.log_odds for window in each.windows]) for each in (baseline, score))
    sizes = [window.tokens for window in score.windows]
    now, last, moved = start.tolist(), baseline.log_odds, np.zeros(len(start))
    for values in np.linspace(start, end, _COMBINING_STEPS + 1)[1:]:
        for index, value in enumerate(values):
            now[index] = value
            before, last = last, combine(rule, now, sizes)
            moved[index] += last - before
    weights: Floats = np.divide(moved, end - start, out=np.array(sizes) / sum(sizes), where=end != start)
    return weights


def _summed(spans: Sequence[tuple[int, int]], places: Floats, values: Floats) -> tuple[Push, ...]:
    """A token of white space goes to the span before it."""
    owners = np.searchsorted([start for start, _ in spans], places, side="right") - 1
    return pushes(spans, np.bincount(owners.clip(0), values, len(spans)).tolist())
