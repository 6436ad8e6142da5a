"""Calibrations and bands that would reproduce a log, worked out from its numbers alone."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from lab.parity.rounding import Interval
from lab.parity.tally import Point
from labcore.engine.scale import Band, Bands, Calibration, sigmoid

_FEWEST_FOR_A_LINE = 5
_FEWEST_FOR_A_CURVE = 20


def fit_line(points: Sequence[Point], now: Calibration, allowance: float) -> Calibration | None:
    """The simplest calibration that puts every point within its rounding, if there is one."""
    if _distinct(points) < _FEWEST_FOR_A_LINE:
        return None
    raw = np.array([now.undo(point.lab) for point in points])
    low, high = np.array([(point.recorded.low, point.recorded.high) for point in points]).T

    def intercepts(slope: float) -> Interval:
        return Interval(float((low - slope * raw).max()), float((high - slope * raw).min()))

    def overshoot(slope: float) -> float:
        return intercepts(slope).low - intercepts(slope).high

    left, right = -1000.0, 1000.0
    for _ in range(110):  # a maximum of lines is convex, so thirds close in on its least
        a, b = left + (right - left) / 3, right - (right - left) / 3
        left, right = (left, b) if overshoot(a) < overshoot(b) else (a, right)
    # A tight fit first: a rounder slope that only just passes would fail on the next log.
    for slack in (1e-11, allowance / 4, allowance):
        for digits in range(1, 17):
            for slope in (float(f"{left:.{digits}g}"), 1 / float(f"{1 / (left or 1):.{digits}g}")):  # or a temperature
                if slope and overshoot(slope) <= 2 * slack:
                    room = intercepts(slope)
                    return Calibration(slope=slope, intercept=_roundest(room.low - slack, room.high + slack))
    return None


def keeps_order(points: Sequence[Point], allowance: float) -> bool:
    """Whether the log ranks the texts exactly as the lab does, so that it is some rising curve of our score."""
    ranked = [point.recorded for point in sorted(points, key=lambda point: point.lab)]
    floor = np.maximum.accumulate([recorded.low for recorded in ranked])
    in_order = all(recorded.high + allowance >= least for recorded, least in zip(ranked, floor, strict=True))
    return in_order and _distinct(points) >= _FEWEST_FOR_A_CURVE


def fit_bands(ranges: Mapping[Band, Interval]) -> Bands | None:
    """Edges that give each text the band that production gave it."""

    def edge(below: Sequence[Band], above: Sequence[Band]) -> float | None:
        top = max((sigmoid(ranges[band].high) for band in below if band in ranges), default=0.0)
        bottom = min((sigmoid(ranges[band].low) for band in above if band in ranges), default=1.0)
        return _roundest(math.nextafter(top, 1), min(bottom, math.nextafter(1, 0))) if top < bottom else None

    lower, upper = edge(["human"], ["mixed", "ai"]), edge(["human", "mixed"], ["ai"])
    return Bands(human_below=lower, ai_from=upper) if lower and upper else None


def _distinct(points: Sequence[Point]) -> int:
    return len({point.recorded for point in points if not point.recorded.saturated})


def _roundest(low: float, high: float) -> float:
    middle = (low + high) / 2
    return next((short + 0.0 for places in range(17) if low <= (short := round(middle, places)) <= high), middle)
