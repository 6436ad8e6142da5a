"""The report of an X-ray."""

from collections.abc import Sequence

import numpy as np

from lab.reports import xray_charts as charts
from lab.reports.highlights import pieces
from lab.reports.page import svg, write_page
from lab.study.results import Drawn, Study
from xray.explanation import Explanation
from xray.paragraphs import Paragraph

_EXAMPLES = 4


def write_report(study: Study, drawn: Drawn) -> None:
    by_step = {
        "injection": study.injection and charts.effects(study.injection, study.plan.fluency.log_odds),
        "confound": study.confound and charts.separations(study.confound, study.inside),
        "perplexity": study.perplexity and charts.perplexity(study.perplexity, drawn.surprisals),
        "deletion": study.deletion and charts.words(study.deletion),
        "gradients": study.gradients and charts.words(study.gradients),
        "inside": study.inside and charts.inside(study.inside, drawn.inside),
        "room": study.room and charts.moves(drawn.moves),
    }
    write_page(
        study.report,
        "xray.html",
        study=study,
        charts={step: [svg(chart) for chart in each or ()] for step, each in by_step.items()},
        examples={method: _spread(explained) for method, explained in drawn.explained.items()},
        pieces=pieces,
    )


def _spread(explained: Sequence[tuple[Paragraph, Explanation]]) -> list[tuple[Paragraph, Explanation]]:
    """Evenly from the highest score to the lowest, so that none is there for looking good."""
    ranked = sorted((each for each in explained if each[1].converged), key=lambda each: -each[1].log_odds)
    places = np.linspace(0, len(ranked) - 1, min(_EXAMPLES, len(ranked))).round().astype(int)
    return [ranked[place] for place in places]
