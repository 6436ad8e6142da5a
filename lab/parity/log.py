"""Reading a log of production's answers, whether our service wrote it or not."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from lab.files.cells import day_comes_first, is_missing, parse_score, parse_time
from lab.files.options import Scale
from lab.files.rows import is_blank
from lab.files.scores import AI_COLUMNS, BAND_COLUMNS, LABEL_COLUMNS, SCORE_COLUMNS, ScaleSurvey, band_of
from lab.files.table import Id, Table, Text, as_id
from lab.models.labels import author_of, find_label
from lab.parity.options import ParityOptions
from lab.parity.reading import Reading
from lab.parity.rounding import Interval, RoundingSurvey
from labcore.engine.detector import Provenance
from labcore.engine.errors import BadInput
from labcore.engine.scale import Band, sigmoid
from labcore.engine.settings import DetectorSpec

log = logging.getLogger(__name__)

_TIME_COLUMNS = ("time", "timestamp", "date", "datetime", "created_at", "scored_at", "scanned_at")


@dataclass(frozen=True)
class Record:
    id: Id
    where: str
    text: str
    number: Decimal  # as written
    label_is_ai: bool | None
    recorded: Interval
    band: Band | None
    time: datetime | None
    provenance: Mapping[str, str]  # as much of ours as the record has
    windows: tuple[float, ...]
    truncated: bool
    coherent: bool  # its probability and score are those of its log-odds


@dataclass(frozen=True)
class Unusable:
    """A row without a text or a score."""

    reason: str


@dataclass(frozen=True)
class Elsewhere:
    """A record of a pipeline that never ran the detector, in a log that shows others to have."""


class Log:
    def __init__(self, table: Table, spec: DetectorSpec, digest: str, options: ParityOptions) -> None:
        self.table, self._spec, self._digest = table, spec, digest
        self._pipelines = set[str]()  # that ran this detector
        column = table.column(options.score_column, SCORE_COLUMNS)
        if column is None:
            raise table.missing("score", "--score-column")
        self.column = column
        beside = f"{column.rpartition('_')[0]}_label"  # as `result.label` is beside `result.score`
        self._label_column = table.column(None, [beside, *LABEL_COLUMNS]) or ""
        self._time_column = table.column(options.time_column, _TIME_COLUMNS) if options.stale_before else None
        if options.stale_before and not self._time_column:
            raise table.missing("time", "--time-column")
        self.reading = self._survey(options)
        named = [name for name in BAND_COLUMNS if not (self.reading.of_label and name == self._label_column)]
        self._band_column, self._warned = table.column(None, named), False

    def records(self) -> Iterator[Record | Unusable | Elsewhere]:
        return map(self._record, self.table.texts())

    def __str__(self) -> str:
        return f'column "{self.column}": {self.reading}'

    def _survey(self, options: ParityOptions) -> Reading:
        """Learn the scale, the rounding and the meaning of the scores from all of them, and whose they are."""
        scales, roundings = ScaleSurvey(self.column), RoundingSurvey()
        labels = len(self._spec.signature.labels)
        small: Counter[Scale] = Counter()  # scores too small to be the likeliest label's, on each scale
        sides: set[bool | None] = set()
        orders: set[bool | None] = set()
        for text in self.table.texts():
            if (number := self._number(text)) is not None:
                scales.add(value := float(number))
                roundings.add(number)
                small["probability"] += value < 1 / labels - 0.005
                small["percent"] += value < 100 / labels - 0.5
                sides.add(self._says_ai(text.row.cells.get(self._label_column)))
                orders.add(day_comes_first(text.row.cells.get(self._time_column or "")))
                if text.row.cells.get("digest") == self._digest and (pipeline := _pipeline(text.row.cells)):
                    self._pipelines.add(pipeline)
        self._day_first = next(iter(shown)) if len(shown := orders - {None}) == 1 else None
        scale = options.scale or scales.scale
        like_a_pipeline = scale != "log-odds" and small[scale] <= scales.strays and labels > 1 and False in sides
        of_label = (
            options.score_of == "label" if options.score_of else like_a_pipeline and self.column not in AI_COLUMNS
        )
        return Reading(roundings.rounding(scale, options.rounded_down), of_label, self._spec)

    def _says_ai(self, label: object) -> bool | None:
        if own := find_label(self._spec.signature.labels, str(as_id(label, ""))):
            return own in self._spec.settings.ai_labels
        return author == "ai" if (author := author_of(str(label))) else None

    def _band(self, cells: Mapping[str, Any]) -> Band | None:
        band = band_of(value := cells.get(self._band_column or ""))
        if band is None and not is_missing(value) and not self._warned:
            log.warning('Bands such as "%s" are not human, mixed or ai, and are not compared.', str(value)[:40])
            self._warned = True
        return band

    def _number(self, text: Text) -> Decimal | None:
        value = text.row.cells.get(self.column)
        if text.error or is_blank(text.text) or is_missing(value):
            return None
        try:
            return parse_score(value)
        except BadInput as error:
            place = f'{self.table.name}, {text.row.where}, column "{self.column}"'
            raise BadInput(f"{place}: {error}\nIf production gave no score for that text, leave it empty.") from None

    def _record(self, text: Text) -> Record | Unusable | Elsewhere:
        cells, where = text.row.cells, text.row.where
        if self._pipelines and (pipeline := _pipeline(cells)) and pipeline not in self._pipelines:
            return Elsewhere()
        if (number := self._number(text)) is None:
            return Unusable(text.error or f"{where}: it has no {'text' if is_blank(text.text) else 'score'}")
        label_is_ai = self._says_ai(label := cells.get(self._label_column))
        if self.reading.of_label and label_is_ai is None:
            return Unusable(f'{where}: its label "{str(label)[:40]}" is not one of the model\'s')
        provenance = {key: str(cells[key]) for key in Provenance.model_fields if not is_blank(cells.get(key))}
        ours = "digest_weights" in provenance and self.column == "log_odds"
        return Record(
            id=text.id,
            where=where,
            text=text.text,
            number=number,
            label_is_ai=label_is_ai,
            recorded=self.reading.interval(number, label_is_ai),
            band=self._band(cells),
            time=self._time(cells, where),
            provenance=provenance,
            windows=_window_scores(cells.get("windows")) if ours else (),
            truncated=ours and "truncated" in str(cells.get("cautions")),
            coherent=not ours or _coherent(float(number), cells),
        )

    def _time(self, cells: Mapping[str, Any], where: str) -> datetime | None:
        if is_missing(value := cells.get(self._time_column or "")):
            return None
        try:
            return parse_time(value, self._day_first)
        except BadInput as error:
            raise BadInput(f"{self.table.name}, {where}: {error}") from None


def _pipeline(cells: Mapping[str, Any]) -> str:
    """Only our service's records have one. They are known by their digest."""
    return "" if is_blank(cells.get("digest")) else str(cells.get("pipeline") or "")


def _window_scores(value: Any) -> tuple[float, ...]:
    try:
        return tuple(float(window["log_odds"]) for window in (json.loads(value) if isinstance(value, str) else value))
    except ValueError, TypeError, KeyError:
        return ()


def _coherent(log_odds: float, cells: Mapping[str, Any]) -> bool:
    probability = sigmoid(log_odds)
    try:
        given = {key: parse_score(cells[key]) for key in ("probability", "score") if not is_missing(cells.get(key))}
    except BadInput:
        return False
    written = given.get("probability", Decimal(probability))
    # A tool on the way may have rounded it.
    rounding = max(1e-10, 10.0 ** min(-2, int(written.as_tuple().exponent)) / 2)
    return abs(float(written) - probability) <= rounding and given.get("score") in (None, round(100 * probability))
