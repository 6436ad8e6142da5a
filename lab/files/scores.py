"""Scores that another program wrote: where they are in a table, and on what scale."""

from dataclasses import dataclass

from lab.files.options import Scale
from lab.models.labels import author_of
from labcore.engine.scale import Band

_LOG_ODDS_COLUMNS = ("log_odds", "logodds", "logit")
AI_COLUMNS = ("ai_probability", "prob_ai", "p_ai", "ai_prob", "ai_score")
SCORE_COLUMNS = (*_LOG_ODDS_COLUMNS, *AI_COLUMNS[:-1], "probability", "prob", "ai_score", "score", "confidence")
LABEL_COLUMNS = ("predicted_label", "prediction", "label", "verdict")
BAND_COLUMNS = ("band", "verdict")


@dataclass
class ScaleSurvey:
    """Learns a column's scale from its name and its range. A stray value does not decide it."""

    column: str
    count: int = 0
    over_1: int = 0
    outside_100: int = 0
    whole: bool = True

    def add(self, value: float) -> None:
        self.count += 1
        self.over_1 += value > 1
        self.outside_100 += not 0 <= value <= 100
        self.whole = self.whole and value.is_integer()

    @property
    def strays(self) -> float:
        return max(self.count >= 10, self.count / 100)

    @property
    def scale(self) -> Scale:
        if self.column in _LOG_ODDS_COLUMNS or self.outside_100 > self.strays:
            return "log-odds"
        return "percent" if self.over_1 > (0 if self.whole else self.strays) else "probability"


def band_of(value: object) -> Band | None:
    return "mixed" if str(value).strip().casefold() == "mixed" else author_of(str(value))
