"""Each instrument's charts."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from lab.reports.page import AI, HUMAN
from labcore.stats.rates import Estimate
from xray.confound import Confound
from xray.injection import Injection
from xray.inside import Inside
from xray.paragraphs import Paragraph
from xray.perplexity import Perplexity
from xray.pushes import Pushes
from xray.room import Move

Charts = list[alt.TopLevelMixin]
Series = Mapping[str, Mapping[str, Estimate | None]]
"""For each series, an estimate for each row."""

_MOST_POINTS = 2_500
_COLOURS = {"ai": AI, "human": HUMAN, "toward AI": AI, "toward human": HUMAN, "within source": "#111"}
_OTHER = "#888"
_LEGEND = alt.Legend(orient="top", title=None)
_NAMES = alt.Axis(labelLimit=260, ticks=False, domain=False)


def effects(injection: Injection, bar: float) -> Charts:
    series = {label: {effect.change: effect.median for effect in own} for label, own in injection.effects.items()}
    return _intervals(series, "Median change in log-odds (dashed: the plan's bar)", bars=[-bar, bar])


def separations(confound: Confound, inside: Inside | None) -> Charts:
    found = [confound.labels, confound.style, *([inside.probe.auc] if inside and inside.probe else [])]
    series = {"pooled": {s.name: s.pooled for s in found}, "within source": {s.name: s.within_source for s in found}}
    return _intervals(series, "AUC (0.5 is chance)", origin=0.5)


def perplexity(found: Perplexity, surprisals: Sequence[tuple[Paragraph, float]]) -> Charts:
    points = [(nats, paragraph.score.log_odds, paragraph.label) for paragraph, nats in surprisals]
    names = {1: "1, most predictable", 5: "5, least predictable"}
    fifths = {
        kind: {names.get(each.fifth, str(each.fifth)): each.human_band for each in own}
        for kind, own in (("pooled", found.fifths), ("within source", found.fifths_within_source))
    }
    return [
        _scatter(points, "Surprisal, in nats a token", "Log-odds of AI"),
        *_intervals({"unlabelled": {each.cohort: each.median for each in found.cohorts}}, "Median surprisal", None),
        *_intervals(fifths, "In the human band, by fifth", style=".0%"),
    ]


def words(found: Pushes) -> Charts:
    sides = {"toward AI": found.toward_ai, "toward human": found.toward_human}
    return [
        chart
        for side, own in sides.items()
        for chart in _intervals({side: {f"{w.word} ({w.paragraphs})": w.mean for w in own}}, "Mean push, in log-odds")
    ]


def inside(found: Inside, paragraphs: Sequence[Paragraph]) -> Charts:
    charts: Charts = []
    if len(found.directions) > 1:
        points = [(place[0], place[1], p.label) for place, p in zip(found.places, paragraphs, strict=True)]
        x, y = (f"Direction {n}, {each.variance:.0%} of the variance" for n, each in enumerate(found.directions[:2], 1))
        charts.append(_scatter(points, x, y))
    if found.distances:
        cells = [
            {"a": a, "b": b, "d": each.distance}
            for each in found.distances
            for a, b in (each.cohorts, each.cohorts[::-1])
        ]
        charts.append(
            alt.Chart({"values": cells}, width=alt.Step(15), height=alt.Step(15))
            .mark_rect()
            .encode(
                alt.X("a:N", title=None, axis=_NAMES),
                alt.Y("b:N", title=None, axis=_NAMES),
                alt.Color("d:Q", title="Distance", scale=alt.Scale(scheme="viridis", domainMin=0)),
            )
        )
    return charts


def moves(found: Sequence[Move]) -> Charts:
    points = [(move.surprisal, move.log_odds, None) for move in found]
    return [_scatter(points, "Change in surprisal, in nats a token", "Change in log-odds")]


def _intervals(
    series: Series, title: str, origin: float | None = 0, bars: Sequence[float] = (), style: str = "~g"
) -> Charts:
    """A dot and its interval for each estimate. With none, no chart."""
    rows = [
        {"series": name, "row": row, "value": found.value, "low": found.low, "high": found.high}
        for name, own in series.items()
        for row, found in own.items()
        if found
    ]
    if not rows:
        return []
    names, order = (list(dict.fromkeys(str(row[key]) for row in rows)) for key in ("series", "row"))
    # Users' words are ordered by a number, since Vega would read a list of them as part of an expression.
    ranked = [row | {"rank": order.index(str(row["row"]))} for row in rows]
    base = alt.Chart({"values": ranked}, width=330, height=len(order) * (12 + 8 * len(names))).encode(
        alt.Y("row:N", title=None, sort=alt.EncodingSortField("rank", "min"), axis=_NAMES),
        alt.YOffset("series:N"),
        _colour(names),
    )
    axis = alt.Axis(format=style, tickCount=6)
    lines = [{"at": at, "kind": "bar" if at in bars else "origin"} for at in (origin, *bars) if at is not None]
    dashes = alt.StrokeDash("kind:N", scale=alt.Scale(domain=["origin", "bar"], range=[[1, 0], [4, 3]]), legend=None)
    return [
        alt.layer(
            alt.Chart({"values": lines}).mark_rule(color="#999").encode(alt.X("at:Q", title=title), dashes),
            base.mark_rule().encode(alt.X("low:Q", title=title, axis=axis, scale=alt.Scale(zero=False)), x2="high:Q"),
            base.mark_point(filled=True, opacity=1, size=45).encode(alt.X("value:Q", title=title), _shape(names)),
        )
    ]


def _scatter(points: Sequence[tuple[float, float, str | None]], x: str, y: str) -> alt.TopLevelMixin:
    step = -(-len(points) // _MOST_POINTS) or 1
    rows = [{"x": round(a, 3), "y": round(b, 3), "series": label or "unlabelled"} for a, b, label in points[::step]]
    names = sorted({str(row["series"]) for row in rows})
    chart: alt.Chart = (
        alt.Chart({"values": rows}, width=380, height=270)
        .mark_point(filled=True, size=16 if len(rows) > 300 else 36, opacity=0.55, aria=False)
        .encode(
            alt.X("x:Q", title=x, scale=alt.Scale(zero=False)), alt.Y("y:Q", title=y), _colour(names), _shape(names)
        )
    )
    return chart


def _colour(names: list[str]) -> Any:
    scale = alt.Scale(domain=names, range=[_COLOURS.get(name, _OTHER) for name in names])
    return alt.Color("series:N", scale=scale, legend=None if names == ["unlabelled"] else _LEGEND)


def _shape(names: list[str]) -> Any:
    scale = alt.Scale(domain=names, range=["circle", "square", "triangle"])
    return alt.Shape("series:N", scale=scale, legend=None if names == ["unlabelled"] else _LEGEND)
