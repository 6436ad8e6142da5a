"""What can be graded: a bundle, or the scores of a detector that the lab cannot run."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lab.files.cells import is_missing, parse_score
from lab.files.options import ReadOptions, Scale
from lab.files.rows import Row as FileRow
from lab.files.scores import BAND_COLUMNS, SCORE_COLUMNS, ScaleSurvey, band_of
from lab.files.table import open_table
from lab.models.tuning import Tuning
from lab.progress import Tracker
from lab.scoring import Scorer
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Failure, Score
from labcore.engine.errors import BadInput
from labcore.engine.scale import Band, Bands, logit
from labcore.engine.scope import Caution
from labcore.engine.values import hash_json
from labcore.store.home import Home
from testsets.examples import fingerprint
from testsets.frozen import Row, some_ids

log = logging.getLogger(__name__)

_FURTHEST = 50.0  # the log-odds given to a probability of exactly 0 or 1


@dataclass(frozen=True)
class Answer:
    log_odds: float
    band: Band
    cautions: tuple[Caution, ...] = ()


class Stored:
    def __init__(self, home: Home, name: str, bundle: Bundle, cache: bool, track: Tracker) -> None:
        self.name, self.digest, self.weights = name, bundle.digest, bundle.parts.weights
        self.tuning = Tuning.of(bundle)
        self._home, self._bundle, self._cache, self._track = home, bundle, cache, track

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self._home, self._bundle, cache=self._cache)

    def answers(self, rows: Sequence[Row], step: str = "Scoring") -> list[Answer]:
        return [Answer(score.log_odds, score.band, score.cautions) for score in self.scores(rows, step)]

    def scores(self, rows: Sequence[Row], step: str = "Scoring") -> list[Score]:
        scores = []
        with self._track(step, len(rows)) as progress:
            for row, score in self.scorer.stream(rows, lambda row: row.text, progress):
                if isinstance(score, Failure):
                    raise BadInput(f"{self.name} cannot score the row with id {row.id}: {score.error}")
                scores.append(score)
        return scores


@dataclass(frozen=True)
class ScoresFile:
    file: str | Path
    threshold: float | None = None
    score_column: str | None = None
    scale: Scale | None = None
    read: ReadOptions | None = None


class Foreign:
    """Its digest is that of its answers. Its weights are their order, which no threshold or rescaling changes."""

    tuning = Tuning()

    def __init__(self, scores: ScoresFile, rows: Sequence[Row]) -> None:
        self.name = Path(scores.file).name
        self._answers = _read(scores, [str(row.id) for row in rows])
        by_text = sorted(
            (fingerprint(row.text), a.log_odds, a.band) for row, a in zip(rows, self._answers, strict=True)
        )
        self.digest = hash_json(by_text)
        self.weights = hash_json([text for text, _, _ in sorted(by_text, key=lambda each: each[1])])

    def answers(self, rows: Sequence[Row]) -> list[Answer]:
        return self._answers


def _read(scores: ScoresFile, ids: Sequence[str]) -> list[Answer]:
    if scores.threshold is not None and not 0 < scores.threshold < 1:
        raise BadInput("--threshold is a probability, above 0 and below 1")
    with open_table(scores.file, scores.read, [*SCORE_COLUMNS, *filter(None, [scores.score_column])]) as table:
        if (column := table.column(scores.score_column, SCORE_COLUMNS)) is None:
            raise table.missing("score", "--score-column")
        if table.id_column is None:
            raise table.missing("id", "--id-column")
        band_column = table.column(None, BAND_COLUMNS) if scores.threshold is None else None
        given = [(str(id_), row) for id_, row in table.identified() if not is_missing(row.cells.get(table.id_column))]
    found = dict(given)
    faults = {
        "repeated": [id_ for id_, count in Counter(id_ for id_, _ in given).items() if count > 1],
        "missing": [id_ for id_ in ids if id_ not in found or is_missing(found[id_].cells.get(column))],
    }
    if told := [f"  {len(each):,} {fault} ({some_ids(each)})" for fault, each in faults.items() if each]:
        raise BadInput("\n".join([f"{table.name} must score each row of the split once", *told]))
    if others := len(found) - len(ids):
        log.warning("%s: %d rows are not of this split, and were left out.", table.name, others)
    rows = [found[id_] for id_ in ids]
    numbers = [_number(row, column, table.name) for row in rows]
    survey = ScaleSurvey(column)
    for number in numbers:
        survey.add(number)
    scale = scores.scale or survey.scale
    top = 100 if scale == "percent" else 1
    log.info('Read the column "%s" as the %s of AI.', column, scale)
    bands = Bands(human_below=scores.threshold or 0.5, ai_from=scores.threshold or 0.5)
    answers = []
    for row, number in zip(rows, numbers, strict=True):
        if scale != "log-odds" and not 0 <= number <= top:
            raise BadInput(
                f"{table.name}, {row.where}: {number:g} is outside 0 to {top}. Mend it, or name the --scale."
            )
        value = number if scale == "log-odds" else _bounded(logit(number / top))
        band = band_of(row.cells.get(band_column)) if band_column else bands.of(value + 1e-12)  # at it counts as AI
        if band is None:
            raise BadInput(f'{table.name}, {row.where}: "{band_column}" is not human, mixed or ai. Give a --threshold.')
        answers.append(Answer(value, band))
    return answers


def _bounded(log_odds: float) -> float:
    return max(-_FURTHEST, min(_FURTHEST, log_odds))


def _number(row: FileRow, column: str, file: str) -> float:
    try:
        if row.error:
            raise BadInput(row.error)
        return float(parse_score(row.cells[column]))
    except BadInput as error:
        raise BadInput(f"{file}, {row.where}: {error}") from None
