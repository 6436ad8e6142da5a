"""The report of a distillation."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np

from lab.distil.labelled import Labelled
from lab.distil.results import Distilled, Outcome
from lab.distil.students import Candidate
from lab.reports.page import svg, write_page

_LEGEND = alt.Legend(title=None, labelLimit=400, orient="bottom", direction="vertical")
_SHARE: dict[str, Any] = {"axis": alt.Axis(format=".0%"), "scale": alt.Scale(domain=[0, 1])}
_SHOWN = 50


def write_report(result: Distilled, tried: Sequence[Candidate], outcomes: Sequence[tuple[Labelled, Outcome]]) -> None:
    misses = [each for each, outcome in outcomes if outcome.failed and not outcome.rejected]
    charts = (
        [_curves(tried, result.wanted), _costs(result)] if result.chosen.catch and result.chosen.false_reject else []
    )
    write_page(result.report, "distil.html", result=result, charts=map(svg, charts), misses=misses, shown=_SHOWN)


def _curves(tried: Sequence[Candidate], wanted: float) -> alt.TopLevelMixin:
    points = [
        {"student": each.student.name, "rejected": rejected, "caught": caught, "order": order}
        for each in tried
        for order, (rejected, caught) in enumerate(
            np.unique([each.curve.rejected, each.curve.caught], axis=1).T.tolist()
        )
    ]
    lines = (
        alt.Chart({"values": points}, width=380, height=280, title="At every threshold")
        .mark_line()
        .encode(
            alt.X("rejected:Q", title="Good rewrites rejected", **_SHARE),
            alt.Y("caught:Q", title="Failures caught", **_SHARE),
            alt.Color("student:N", legend=_LEGEND),
            alt.StrokeDash("student:N", legend=_LEGEND),
            order="order:Q",
        )
    )
    return alt.layer(lines, _rule().encode(y=alt.datum(wanted)))


def _costs(result: Distilled) -> alt.TopLevelMixin:
    points = [
        {"student": each.name, "rejected": rate.value, "low": rate.low, "high": rate.high, "ms": each.milliseconds}
        for each in result.students
        if (rate := each.false_reject)
    ]
    title = f"At {result.wanted:.0%} or more caught (dashed: the budget)"
    base = alt.Chart({"values": points}, width=380, height=280, title=title).encode(
        alt.X("ms:Q", title="Milliseconds a pair"), alt.Color("student:N", legend=_LEGEND)
    )
    rejected = "Good rewrites rejected"
    return alt.layer(
        base.mark_rule(opacity=0.4).encode(alt.Y("low:Q", title=rejected, **_SHARE), y2="high:Q"),
        base.mark_point(filled=True, size=70, opacity=1).encode(
            alt.Y("rejected:Q", title=rejected), alt.Shape("student:N", legend=_LEGEND)
        ),
        _rule().encode(x=alt.datum(result.budget)),
    )


def _rule() -> alt.Chart:
    rule: alt.Chart = alt.Chart({"values": [{}]}).mark_rule(color="#777", strokeDash=[4, 3])
    return rule
