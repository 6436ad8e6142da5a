"""Scores that another program wrote: where they are in a table, and on what scale."""

from lab.files.options import Scale
from lab.models.labels import author_of
from labcore.engine.scale import Band

_LOG_ODDS_COLUMNS = ("log_odds", "logodds", "logit")
_PROBABILITY_COLUMNS = ("probability", "ai_probability", "prob_ai", "p_ai", "ai_prob", "prob")
CONFIDENCE_COLUMNS = ("score", "confidence")
SCORE_COLUMNS = (*_LOG_ODDS_COLUMNS, *_PROBABILITY_COLUMNS, "ai_score", *CONFIDENCE_COLUMNS)
BAND_COLUMNS = ("band", "verdict")


def scale_of(column: str, least: float, most: float) -> Scale:
    if column in _LOG_ODDS_COLUMNS or least < 0 or most > 100:
        return "log-odds"
    return "percent" if most > 1 else "probability"


def band_of(value: object) -> Band | None:
    return "mixed" if str(value).strip().casefold() == "mixed" else author_of(str(value))
