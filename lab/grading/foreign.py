"""The scores of a detector that the lab cannot run, as something to grade."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from lab.files.cells import is_missing, parse_score
from lab.files.options import ReadOptions, Scale, ScoreOf
from lab.files.rows import Row as FileRow
from lab.files.scores import AI_COLUMNS, BAND_COLUMNS, LABEL_COLUMNS, SCORE_COLUMNS, ScaleSurvey, band_of
from lab.files.table import Table, open_table
from lab.grading.joining import by_id, one_each
from lab.grading.results import open_grade
from lab.grading.splits import FrozenSplit
from lab.grading.systems import Answer
from lab.models.tuning import Tuning
from labcore.engine.errors import BadInput
from labcore.engine.scale import Band, Bands, logit
from labcore.engine.values import hash_json
from labcore.store.runs import Runs
from testsets.examples import fingerprint
from testsets.frozen import Row

_FURTHEST = 50.0  # the log-odds given to a probability of exactly 0 or 1
_FEWEST_LEVELS = 20  # two detectors with fewer distinct scores can agree on the order by chance
_LEAST_TOP_PERCENT = 20


@dataclass(frozen=True)
class ScoresFile:
    file: str | Path
    threshold: float | None = None
    score_column: str | None = None
    scale: Scale | None = None
    score_of: ScoreOf | None = None
    read: ReadOptions | None = None


class Foreign:
    """Its digest is that of its answers. Its weights are their order, which no threshold or rescaling changes."""

    tuning = Tuning()

    def __init__(self, scores: ScoresFile, split: FrozenSplit) -> None:
        self.name = Path(scores.file).name
        with open_table(scores.file, scores.read, [*SCORE_COLUMNS, *filter(None, [scores.score_column])]) as table:
            self._answers, self.notes = _read(table, scores, split.rows)
        by_text = dict(sorted(zip((fingerprint(row.text) for row in split.rows), self._answers, strict=True)))
        self.digest = hash_json([(text, answer.log_odds, answer.band) for text, answer in by_text.items()])
        self.weights = _weights_seen_before(by_text, split) or hash_json(
            sorted(by_text, key=lambda text: by_text[text].log_odds)
        )

    def answers(self, rows: Sequence[Row]) -> list[Answer]:
        return self._answers


def _weights_seen_before(by_text: Mapping[str, Answer], split: FrozenSplit) -> str | None:
    """Those of an earlier look that these scores never contradict, as when they are its scores rounded."""
    for look in (look for look in reversed(split.looks()) if Runs(split.home).has(look.run)):
        earlier = [row for row in open_grade(split.home, look.run)[2] if row.fingerprint in by_text]
        pairs = sorted((row.log_odds, by_text[row.fingerprint].log_odds) for row in earlier)
        levels = min(len(set(side)) for side in zip(*pairs, strict=True))
        if levels >= _FEWEST_LEVELS and all(a[1] <= b[1] for a, b in pairwise(pairs)):
            return look.weights
    return None


def _read(table: Table, scores: ScoresFile, wanted: Sequence[Row]) -> tuple[list[Answer], list[str]]:
    if scores.threshold is not None and not 0 < scores.threshold < 1:
        raise BadInput("--threshold is a probability, above 0 and below 1")
    if (column := table.column(scores.score_column, SCORE_COLUMNS)) is None:
        raise table.missing("score", "--score-column")
    if table.id_column is None:
        raise table.missing("id", "--id-column")
    must = "score each row of the split once"
    rows = one_each(table, by_id(table, wanted), lambda row: is_missing(row.cells.get(column)), must)
    values, scale = _log_odds(table, rows, column, scores.scale)
    label = table.column(None, LABEL_COLUMNS)
    if scores.score_of == "label":
        values = [x if _named(table, row, label) == "ai" else -x for row, x in zip(rows, values, strict=True)]
    elif label and not scores.score_of and column not in AI_COLUMNS and scale != "log-odds" and min(values) >= 0:
        raise BadInput(
            f'{table.name}: no "{column}" is under a half, so it may be the confidence in the "{label}" beside it\n'
            "Say which it is with --score-of label or --score-of ai."
        )
    band_column = table.column(None, BAND_COLUMNS) if scores.threshold is None else None
    edges = Bands(human_below=scores.threshold or 0.5, ai_from=scores.threshold or 0.5)
    answers = [
        Answer(x, _named(table, row, band_column) if band_column else edges.of(x + 1e-12))  # at it counts as AI
        for row, x in zip(rows, values, strict=True)
    ]
    whose = "its label" if scores.score_of == "label" else "AI"
    banded = f'its bands are the column "{band_column}"' if band_column else f"it flags from {edges.ai_from:g}"
    notes = [f'The column "{column}" is read as the {scale} of {whose}, and {banded}.']
    others = table.size - len(rows)
    return answers, notes + [f"{others:,} rows of the file are not of this split."] * bool(others)


def _log_odds(table: Table, rows: Sequence[FileRow], column: str, given: Scale | None) -> tuple[list[float], Scale]:
    survey, numbers = ScaleSurvey(column), []
    for row in rows:
        try:
            if row.error:
                raise BadInput(row.error)
            numbers.append(float(parse_score(row.cells[column])))
        except BadInput as error:
            raise BadInput(f"{table.name}, {row.where}: {error}") from None
        survey.add(numbers[-1])
    if (scale := given or survey.scale) == "log-odds":
        return numbers, scale
    if not given and scale == "percent" and max(numbers) < _LEAST_TOP_PERCENT:
        raise BadInput(
            f'{table.name}: "{column}" goes up to {max(numbers):g}, which fits no usual scale. Name the --scale.'
        )
    top = 100 if scale == "percent" else 1
    for row, number in zip(rows, numbers, strict=True):
        if not 0 <= number <= top:
            raise BadInput(
                f"{table.name}, {row.where}: {number:g} is outside 0 to {top}. Mend it, or name the --scale."
            )
    return [max(-_FURTHEST, min(_FURTHEST, logit(number / top))) for number in numbers], scale


def _named(table: Table, row: FileRow, column: str | None) -> Band:
    if (band := band_of(row.cells.get(column or ""))) is None:
        raise BadInput(f'{table.name}, {row.where}: "{column or "label"}" is not human, mixed or ai')
    return band
