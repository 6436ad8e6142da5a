"""The evidence for each text of a file.

summary = evidence_file(home, "essays.csv", "evidence.jsonl")
print(summary.faithfulness)
"""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from lab.files.answers import Tally
from lab.files.examples import group_in
from lab.files.options import ReadOptions
from lab.files.output import Columns, check_destination, write_rows
from lab.files.table import Text, open_table
from lab.models.catalogue import find_model
from labcore.engine.bundle import Bundle
from labcore.engine.completions import Endpoint, Server
from labcore.engine.detector import Detector, Failure
from labcore.engine.errors import BadInput, Refused
from labcore.engine.network import exact_scope
from labcore.engine.remembering import Remembering
from labcore.engine.surprisal import LanguageModel
from labcore.engine.values import Value
from labcore.store.bulk import Task, bulk_map
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from labcore.store.starters import LANGUAGE_MODEL
from xray.evidence.attribution import AttributionMarker
from xray.evidence.examine import Evidence, examine
from xray.evidence.faithfulness import Faithfulness, Overall
from xray.evidence.spans import Marker
from xray.evidence.tagging import ModelMarker, Rejected

_FORMAT = 2  # goes up when a marker or the check would give other results
_COLUMNS: Columns = {
    "id": str,
    "log_odds": float,
    "band": str,
    "cautions": [str],
    "spans": [{"start": int, "end": int, "text": str, "reason": str, "basis": str, "log_odds": float, "score": float}],
    "aggregate": float,
    "top_moved": float,
    "random_moved": float,
    "faithful": bool,
    "marker": str,
    "language_model": str,
    "digest": str,
    "error": str,
}


class Rejection(Failure):
    """The format gate refused the marker's answer."""


class EvidenceSummary(Value):
    out: Path
    digest: str
    rows: int
    errors: int
    first_error: str | None
    rejected: int  # of the errors
    spans: int
    without_reason: int
    faithfulness: Overall | None  # None if no text has a span to check


def evidence_file(
    home: Home,
    file: str | Path,
    out: str | Path,
    detector: str = "starter",
    *,
    marker: Endpoint | None = None,
    language_model: str | None = LANGUAGE_MODEL,
    seed: int = 0,
    cache: bool = True,
    read: ReadOptions | None = None,
    group_column: str | None = None,
    track: Tracker = untracked,
) -> EvidenceSummary:
    """Write a row to `out` for each row of `file`. Run again after an interruption, it goes on where it was."""
    out, tally, found = Path(out), Tally(), _Findings()
    check_destination(out, file)
    with open_table(file, read) as table:
        texts, groups = table.texts(), table.column(group_column, ["group"])
        bundle = find_model(home, detector).require("detector")
        language = find_model(home, language_model) if language_model and not marker else None
        named = {"digest": bundle.digest, "language_model": language and language.digest}
        with track("Marking", table.size) as progress:
            task = _task(bundle, language, marker, seed)
            answers = bulk_map(task, texts, lambda text: text.text, home.cache if cache else None, progress)
            counted = tally.count(found.count(answers, groups), f"no row of {table.name} could be marked")
            try:
                write_rows(out, _COLUMNS, (named | _row(text, answer) for text, answer in counted))
            except BadInput as error:
                raise (Refused(str(error)) if found.rejected else error) from None
    return EvidenceSummary(
        out=out,
        digest=bundle.digest,
        rejected=found.rejected,
        spans=found.spans,
        without_reason=found.without_reason,
        faithfulness=Overall.of(found.checks, found.groups) if found.checks else None,
        **vars(tally),
    )


def _task(bundle: Bundle, language: Bundle | None, endpoint: Endpoint | None, seed: int) -> Task[Evidence | Failure]:
    @cache
    def examiner() -> partial[Evidence]:
        detector = Detector.load(bundle)
        detector = detector.on(Remembering(detector.network))
        model = LanguageModel(language) if language else None
        marker: Marker = ModelMarker(Server(endpoint)) if endpoint else AttributionMarker(detector, model)
        return partial(examine, detector, marker, seed=seed)

    def one(text: str) -> Evidence | Failure:
        examine_text = examiner()
        try:
            return examine_text(text)
        except Rejected as error:
            return Rejection(error=str(error))
        except BadInput as error:
            return Failure(error=str(error))

    return Task(
        lambda texts: list(map(one, texts)),
        f"{exact_scope(bundle.digest)} evidence {_FORMAT} {seed} {endpoint} {language and language.digest}",
        TypeAdapter(Evidence | Failure),
        chunk_characters=1,
        keep=lambda answer: isinstance(answer, Evidence),
    )


def _row(text: Text, answer: Evidence | Failure) -> dict[str, Any]:
    row = {"id": text.id, **answer.model_dump()}
    if isinstance(answer, Evidence):
        row["spans"] = [{**span.model_dump(), "text": text.text[span.start : span.end]} for span in answer.spans]
        if check := answer.faithfulness:
            row |= {"top_moved": check.top, "random_moved": check.random, "faithful": check.passed}
    return row


class _Findings:
    def __init__(self) -> None:
        self.rejected = self.spans = self.without_reason = 0
        self.checks: list[Faithfulness] = []
        self.groups: list[str] = []

    def count(
        self, answers: Iterable[tuple[Text, Evidence | Failure]], group_column: str | None
    ) -> Iterator[tuple[Text, Evidence | Failure]]:
        for number, (text, answer) in enumerate(answers):
            self.rejected += isinstance(answer, Rejection)
            if isinstance(answer, Evidence):
                self.spans += len(answer.spans)
                self.without_reason += sum(span.basis == "none" for span in answer.spans)
                if answer.faithfulness:
                    group = group_in(text.row.cells.get(group_column or ""))
                    self.checks.append(answer.faithfulness)
                    self.groups.append(f"group {group}" if group else f"row {number}")
            yield text, answer
