"""Reading a log of production's answers, whether our service wrote it or not."""

import json
import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from lab.files.cells import as_rounded, day_comes_first, is_missing, parse_score, parse_time
from lab.files.rows import is_blank
from lab.files.scores import BAND_COLUMNS, CONFIDENCE_COLUMNS, SCORE_COLUMNS, band_of, scale_of
from lab.files.table import Id, Table, Text
from lab.models.labels import author_of, find_label
from lab.parity.options import ParityOptions
from lab.parity.rounding import Interval, Rounding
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


class Log:
    def __init__(self, table: Table, spec: DetectorSpec, options: ParityOptions) -> None:
        self.table, self._spec = table, spec
        column = table.column(options.score_column, SCORE_COLUMNS)
        if column is None:
            raise table.missing("score", "--score-column")
        self.column = column
        self._band_column = table.column(None, BAND_COLUMNS)
        self._time_column = table.column(options.time_column, _TIME_COLUMNS) if options.stale_before else None
        if options.stale_before and not self._time_column:
            raise table.missing("time", "--time-column")
        self._survey(options)

    def records(self) -> Iterator[Record | Unusable]:
        return map(self._record, self.table.texts())

    def __str__(self) -> str:
        whose = " of the label beside it" if self.per_label else ""
        return f'column "{self.column}"{whose}: {self.rounding}'

    def _survey(self, options: ParityOptions) -> None:
        """Learn the scale, the rounding and the meaning of the scores from all of them."""
        least, most, places, digits = math.inf, -math.inf, 0, 1
        sides: set[bool | None] = set()
        orders: set[bool | None] = set()
        unknown_band = None
        for text in self.table.texts():
            if (written := self._number(text)) is None:
                continue
            number, cells = as_rounded(written), text.row.cells
            least, most = min(least, float(number)), max(most, float(number))
            places = max(places, -int(number.as_tuple().exponent))
            digits = max(digits, len(number.as_tuple().digits), number.adjusted() + 1)
            sides.add(self._says_ai(cells.get(self._label_column)))
            orders.add(day_comes_first(cells.get(self._time_column or "")))
            if band_of(band := cells.get(self._band_column or "")) is None and not is_missing(band):
                unknown_band = band
        if unknown_band is not None:
            log.warning('Bands such as "%s" are not human, mixed or ai, and are not compared.', str(unknown_band)[:40])
        scale = options.scale or scale_of(self.column, least, most)
        self.rounding = Rounding(scale, places, digits, options.rounded_down)
        # A pipeline gives its likeliest label and that label's probability, which cannot be small.
        labels = len(self._spec.signature.labels)
        likeliest = least >= (100 if scale == "percent" else 1) / labels - 10.0**-places / 2
        named = self.column.rpartition("_")[2] in CONFIDENCE_COLUMNS and not self.column.startswith("ai_")
        self.per_label = named and scale != "log-odds" and labels > 1 and likeliest and bool(sides - {None})
        self._day_first = next(iter(shown)) if len(shown := orders - {None}) == 1 else None

    @property
    def _label_column(self) -> str:
        """The label beside the score, as `result.label` is beside `result.score`."""
        beside = f"{self.column.rpartition('_')[0]}_label"
        return next((key for key in (beside, "predicted_label", "prediction") if key in self.table.columns), "label")

    def _says_ai(self, label: object) -> bool | None:
        if not isinstance(label, str) or label.strip().isdigit():  # a bare 0 or 1 is as likely to be the truth
            return None
        if own := find_label(self._spec.signature.labels, label):
            return own in self._spec.settings.ai_labels
        return author == "ai" if (author := author_of(label)) else None

    def _number(self, text: Text) -> Decimal | None:
        value = text.row.cells.get(self.column)
        if text.error or is_blank(text.text) or is_missing(value):
            return None
        try:
            return parse_score(value)
        except BadInput as error:
            raise BadInput(f'{self.table.name}, {text.row.where}, column "{self.column}": {error}') from None

    def _record(self, text: Text) -> Record | Unusable:
        cells, where = text.row.cells, text.row.where
        if (number := self._number(text)) is None:
            return Unusable(text.error or f"{where}: it has no {'text' if is_blank(text.text) else 'score'}")
        recorded = self.rounding.interval(as_rounded(number))
        if self.per_label:
            if (says_ai := self._says_ai(label := cells.get(self._label_column))) is None:
                return Unusable(f'{where}: its label "{str(label)[:40]}" is not one of the model\'s')
            recorded = self._for_ai(recorded, says_ai)
        provenance = {key: str(cells[key]) for key in Provenance.model_fields if not is_blank(cells.get(key))}
        ours = "digest_weights" in provenance and self.column == "log_odds"
        return Record(
            id=text.id,
            where=where,
            text=text.text,
            number=number,
            recorded=recorded,
            band=band_of(cells.get(self._band_column or "")),
            time=self._time(cells, where),
            provenance=provenance,
            windows=_window_scores(cells.get("windows")) if ours else (),
            truncated=ours and "truncated" in str(cells.get("cautions")),
            coherent=not ours or _coherent(float(number), cells),
        )

    def _for_ai(self, label: Interval, is_ai: bool) -> Interval:
        """From one label's probability to AI's. It is only a bound where the label does not make up its side."""
        signature, ai = self._spec.signature, len(self._spec.settings.ai_labels)
        if signature.activation == "sigmoid":
            return label if is_ai else Interval(-math.inf, label.high)
        alone = (ai if is_ai else len(signature.labels) - ai) == 1
        side = label if alone else Interval(label.low, math.inf)
        return side if is_ai else -side

    def _time(self, cells: Mapping[str, Any], where: str) -> datetime | None:
        if is_missing(value := cells.get(self._time_column or "")):
            return None
        try:
            return parse_time(value, self._day_first)
        except BadInput as error:
            raise BadInput(f"{self.table.name}, {where}: {error}") from None


def _window_scores(value: Any) -> tuple[float, ...]:
    try:
        return tuple(float(window["log_odds"]) for window in (json.loads(value) if isinstance(value, str) else value))
    except (ValueError, TypeError, KeyError):
        return ()


def _coherent(log_odds: float, cells: Mapping[str, Any]) -> bool:
    probability = sigmoid(log_odds)
    expected = {"probability": probability, "score": round(100 * probability)}
    given = {key: cells[key] for key in expected if not is_missing(cells.get(key))}
    try:
        return all(math.isclose(parse_score(value), expected[key], rel_tol=1e-13) for key, value in given.items())
    except BadInput:
        return False
