"""The report of a grade."""

from collections.abc import Sequence

import altair as alt
import numpy as np

from lab.grading.figures import Graded, as_scored, percent
from lab.grading.results import GradeReport
from lab.reports.page import AI, HUMAN, svg, write_page
from labcore.store.runs import Run
from testsets.examples import LABELS
from testsets.frozen import Row

_MISTAKES = 8
_CURVE_POINTS = 400
_BINS = 40
_COLOURS = alt.Scale(domain=list(LABELS), range=[HUMAN, AI])


def write_report(report: GradeReport, run: Run, graded: Sequence[Graded], rows: Sequence[Row]) -> None:
    wrong = sorted(
        (pair for pair in zip(graded, rows, strict=True) if not pair[0].correct), key=lambda p: p[0].log_odds
    )
    mistakes = {
        "Human texts in the AI band": [pair for pair in reversed(wrong) if pair[0].label == "human"][:_MISTAKES],
        "AI texts outside it": [pair for pair in wrong if pair[0].label == "ai"][:_MISTAKES],
    }
    charts = [*([_roc(graded)] if report.auroc else []), _distribution(graded)]
    write_page(
        report.report, "grade.html", grade=report, run=run, charts=map(svg, charts), mistakes=mistakes, percent=percent
    )


def _roc(graded: Sequence[Graded]) -> alt.Chart:
    false_alarms, caught = as_scored(graded).roc()
    kept = np.unique(np.geomspace(1, len(caught), _CURVE_POINTS).round().astype(int) - 1)
    points = [{"x": false_alarms[i], "y": caught[i], "order": int(i)} for i in kept]
    # The low end is where a detector is used, and a square root gives it room.
    ticks = alt.Axis(format=".0%", values=[0, 0.01, 0.05, 0.1, 0.25, 0.5, 1])
    chart: alt.Chart = (
        alt.Chart({"values": points}, title="ROC", width=380, height=260)
        .mark_line(color="#222")
        .encode(
            alt.X("x:Q", title="Human texts flagged", scale=alt.Scale(type="sqrt", domain=[0, 1]), axis=ticks),
            alt.Y("y:Q", title="AI texts caught", axis=alt.Axis(format=".0%"), scale=alt.Scale(domain=[0, 1])),
            order="order:Q",
        )
    )
    return chart


def _distribution(graded: Sequence[Graded]) -> alt.FacetChart:
    scores = [row.log_odds for row in graded]
    edges = np.linspace(min(scores) - 0.01, max(scores) + 0.01, _BINS + 1)
    bars = [
        {"label": label, "from": edges[i], "to": edges[i + 1], "texts": int(count)}
        for label in LABELS
        for i, count in enumerate(np.histogram([row.log_odds for row in graded if row.label == label], edges)[0])
    ]
    chart: alt.FacetChart = (
        alt.Chart({"values": bars}, width=380, height=115)
        .mark_bar()
        .encode(
            alt.X("from:Q", bin="binned", title="Log-odds of AI", axis=alt.Axis(format="~g", tickCount=8)),
            alt.X2("to:Q"),
            alt.Y("texts:Q", title="Texts"),
            alt.Color("label:N", scale=_COLOURS, legend=None),
        )
        .facet(row=alt.Row("label:N", title=None, sort=list(LABELS), header=alt.Header(labelFontSize=13)))
        .properties(title=alt.Title("Scores by label", anchor="middle"))
    )
    return chart
