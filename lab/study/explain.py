"""Why one text, or each text of a file, got its score.

summary = explain_file(home, "essays.csv", "gradients", out="why.html")
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from lab.files.answers import Tally
from lab.files.options import ReadOptions
from lab.files.output import Columns, check_destination, write_rows
from lab.files.table import Id, Text, open_table
from lab.reports.highlights import write_explanations
from lab.study.instruments import Instruments
from labcore.engine.detector import Failure
from labcore.engine.values import Value
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from xray.explanation import Explanation, Method

log = logging.getLogger(__name__)

_PUSHES = [{"start": int, "end": int, "value": float}]
EXPLANATION_COLUMNS: Columns = {
    "id": str,
    "log_odds": float,
    "band": str,
    "baseline_log_odds": float,
    "baseline": str,
    "words": _PUSHES,
    "sentences": _PUSHES,
    "residual": float,
    "converged": bool,
    "path_error": float,
    "points": int,
    "route": str,
    "digest": str,
    "error": str,
}

Explained = tuple[Text, Explanation | Failure]


class ExplanationRow(Explanation):
    id: Id


class FailedRow(Failure):
    id: Id


class ExplainSummary(Value):
    method: Method
    digest: str
    out: Path | None
    rows: int
    errors: int
    first_error: str | None
    not_converged: int
    baselines_not_neutral: int
    explanations: list[ExplanationRow | FailedRow] | None  # if they were not written to a file


def explain_file(
    home: Home,
    file: str | Path,
    method: Method = "gradients",
    out: str | Path | None = None,
    detector: str = "starter",
    *,
    fast: bool = False,
    cache: bool = True,
    read: ReadOptions | None = None,
    track: Tracker = untracked,
    show: Callable[[Text, Explanation | Failure], None] = lambda text, answer: None,
) -> ExplainSummary:
    """Write a page or rows to `out`. Without one, each answer goes to `show` as it comes, and into the summary."""
    out = Path(out) if out else None
    if out:
        check_destination(out, file, also=[".html"])
    if fast and method == "gradients":
        log.warning("Gradients need full precision to converge, so --fast uses the exact path.")
    tally = _Tally()
    with open_table(file, read) as table:
        texts = table.texts()
        instruments = Instruments(home, detector, fast=fast and method == "deletion", cache=cache, track=track)
        digest = instruments.scorer.bundle.digest
        answers = tally.explained(
            instruments.explain_each(method, texts, lambda text: text.text, table.size), table.name
        )
        kept: list[ExplanationRow | FailedRow] = []
        if out and out.suffix.lower() == ".html":
            write_explanations(out, method, detector, digest, list(answers))
        elif out:
            write_rows(out, EXPLANATION_COLUMNS, ({"id": t.id, "digest": digest, **a.model_dump()} for t, a in answers))
        else:
            for text, answer in answers:
                show(text, answer)
                kept.append((FailedRow if isinstance(answer, Failure) else ExplanationRow)(id=text.id, **dict(answer)))
    return ExplainSummary(method=method, digest=digest, out=out, explanations=kept or None, **vars(tally))


class _Tally(Tally):
    def __init__(self) -> None:
        super().__init__()
        self.not_converged = self.baselines_not_neutral = 0

    def explained(self, answers: Iterable[Explained], name: str) -> Iterator[Explained]:
        for text, answer in self.count(answers, f"no row of {name} could be explained"):
            if isinstance(answer, Explanation):
                self.not_converged += not answer.converged
                self.baselines_not_neutral += answer.baseline_misleads
            yield text, answer
