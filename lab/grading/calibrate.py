"""A new bundle whose probabilities fit a dev split, and whose bands keep a false-alarm budget."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lab.exclusions import tunable
from lab.files.rows import column_key
from lab.grading.edits import light_edits
from lab.grading.figures import Graded, flagged, slices
from lab.grading.fitting import check_enough, fit_bands, fit_calibration
from lab.grading.systems import Answer, Stored
from lab.models.catalogue import check_free, find_model
from lab.models.listing import DetectorModel, Model
from lab.models.making import with_settings
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning, human_scores
from labcore.engine.detector import Score
from labcore.engine.errors import BadInput, Refused
from labcore.engine.scale import Calibration, combine
from labcore.engine.scope import OUT_OF_SCOPE
from labcore.engine.settings import DetectorSettings
from labcore.stats.ranking import Scored
from labcore.stats.rates import Rate
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from testsets.examples import fingerprint
from testsets.frozen import Row
from testsets.sets import Sets

log = logging.getLogger(__name__)


class Calibrated(DetectorModel):
    budget: float
    texts: int
    false_alarms: dict[str, Rate | None]  # on the dev split itself, overall and in each named slice
    ai_flagged: Rate | None


def calibrate(
    home: Home,
    reference: str,
    name: str,
    rate: float,
    detector: str = "starter",
    *,
    within: Sequence[str] = (),
    exclude: Sequence[str | Path] = (),
    replace: bool = False,
    track: Tracker = untracked,
) -> Calibrated:
    """`within` names slices, as `COLUMN` or `COLUMN=VALUE`, in each of which the budget must hold too."""
    check_free(name)
    if not 0 < rate < 1:
        raise BadInput("--fpr is a rate between 0 and 1: 0.01 is 1%")
    bundle = find_model(home, detector)
    system = Stored(home, detector, bundle, True, track)
    tuning = system.tuning
    rows = _usable(home, reference, tuning, exclude)
    if bundle.spec.signature.method == "distance":  # as in its training, a light edit is neither human nor AI
        light = light_edits(np.array([row.label == "ai" for row in rows]), [row.example().magnitude for row in rows])
        rows = [row for row, is_light in zip(rows, light, strict=True) if not is_light]
    humans = _human_slices(rows, within)
    check_enough({part: {rows[i].cluster for i in places} for part, places in humans.items()}, rate)
    scores = system.scores(rows)

    def scored(calibration: Calibration) -> Scored:
        log_odds = [_recalibrated(score, bundle.settings, calibration) for score in scores]
        return Scored.of(log_odds, [row.label == "ai" for row in rows], [row.cluster for row in rows])

    calibration = bundle.settings.calibration
    if any(row.label == "ai" for row in rows):
        calibration = calibration.then(fit_calibration(scored(calibration)))
    elif not bundle.settings.scope.calibrated:
        raise Refused(f"{detector} has no probabilities yet, and fitting them takes AI texts, which {reference} lacks")
    else:
        log.warning("There are no AI texts here, so the probabilities stay as they were and only the ai band moves.")
    final = scored(calibration)
    in_scope = [OUT_OF_SCOPE.isdisjoint(score.cautions) for score in scores]
    bands = fit_bands(final, in_scope, rate, humans, bundle.settings.bands)

    calibrated_on = tuning.calibrated | {fingerprint(row.text) for row in rows}
    reference_scores = human_scores([row.example() for row in rows], final.log_odds, final.group)
    seen = tuning.model_copy(update={"calibrated": calibrated_on, "humans": reference_scores})
    changes = Overrides({"calibration": calibration.model_dump(), "bands": bands.model_dump()})
    calibrated = with_settings(home, bundle, changes, seen)
    home.models.names.point(name, calibrated.digest, replace)
    cautions = (OUT_OF_SCOPE.intersection(score.cautions) for score in scores)
    answers = (Answer(x, bands.of(x, list(own))) for x, own in zip(final.log_odds, cautions, strict=True))
    graded = list(map(Graded.of, rows, answers, strict=True))
    return Calibrated(
        **dict(Model.of(name, calibrated)),
        budget=rate,
        texts=len(rows),
        false_alarms={part: flagged([graded[i] for i in places], "human") for part, places in humans.items()},
        ai_flagged=flagged(graded, "ai"),
    )


def _usable(home: Home, reference: str, tuning: Tuning, exclude: Sequence[str | Path]) -> list[Row]:
    frozen, split = Sets(home).open_split(reference)
    if split == "test":
        raise Refused(f"{reference} is a test split, and calibrating would tune to it. Use {frozen.name}/dev.")
    rows = frozen.rows(split)
    allowed = {example.id for example in tunable(home, [row.example() for row in rows], exclude)}
    # A model is surer of its training texts than of new ones, which would void the guarantee.
    kept = [row for row in rows if row.id in allowed and fingerprint(row.text) not in tuning.trained]
    if not kept:
        raise Refused(f"every row of {reference} is excluded, or is one that the model was trained on")
    if len(kept) < len(rows):
        log.warning("Left out %d rows that are excluded, or that the model was trained on.", len(rows) - len(kept))
    return kept


def _human_slices(rows: Sequence[Row], within: Sequence[str]) -> dict[str, list[int]]:
    def humans(places: Sequence[int]) -> list[int]:
        return [place for place in places if rows[place].label == "human"]

    found = {"all": humans(range(len(rows)))}
    for named in within:
        column, equals, wanted = named.partition("=")
        values = slices(rows, [column])[column_key(column)]
        chosen = {v: humans(p) for v, p in values.items() if not equals or v.casefold() == wanted.strip().casefold()}
        if not chosen:
            raise BadInput(f'{column} is never "{wanted}". Its values are: {", ".join(values)}')
        found |= {f"{column}={value}": places for value, places in chosen.items() if places or equals}
    return found


def _recalibrated(score: Score, settings: DetectorSettings, new: Calibration) -> float:
    """Window by window, as the engine will, since a mean of probabilities does not commute with calibration."""
    each = [new.apply(settings.calibration.undo(window.log_odds)) for window in score.windows]
    return combine(settings.windows.combine, each, [window.tokens for window in score.windows])
