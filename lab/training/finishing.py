"""From a model's scores of texts that it was not fitted on, to its probabilities, its bands and its record."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from lab.grading.fitting import check_enough, fit_bands, fit_calibration
from lab.models.catalogue import check_before_training
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning, human_scores
from lab.scoring import Scorer
from lab.training.labels import Labels, Mask, Parts
from lab.training.options import BackboneOptions
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Score
from labcore.engine.errors import BadInput
from labcore.engine.settings import DetectorSettings
from labcore.stats.ranking import Scored
from labcore.stats.resampling import Floats
from labcore.store.home import Home
from labcore.store.progress import Tracker
from testsets.examples import Example, fingerprint


def checked_settings(home: Home, name: str, may_replace: bool, options: BackboneOptions) -> Overrides:
    check_before_training(home, name, may_replace)
    if options.rate is not None and not 0 < options.rate < 1:
        raise BadInput("--fpr is a rate between 0 and 1: 0.01 is 1%")
    if options.tune == "head" and (options.epochs or options.learning_rate):
        raise BadInput("--epochs and --learning-rate go with --tune lora or --tune full")
    overrides = Overrides.read(options.settings)
    fitted = {"calibration", "bands"} if options.rate else {"calibration"}
    if clash := fitted & overrides.values.keys():
        raise BadInput(f"training fits the {' and '.join(sorted(clash))}, so {options.settings} cannot set it")
    return overrides


def held_out_texts(labels: Labels, options: BackboneOptions) -> Mask:
    """Those that will be scored by a model that did not see them. Refuses at once if they cannot certify the budget."""
    held_out = np.ones_like(labels.is_ai) if options.tune == "head" else Parts.of(labels).held_out
    if options.rate:
        part = "all" if held_out.all() else "the fifth that is held out"
        check_enough({part: set(labels.clusters[held_out & ~labels.is_ai])}, options.rate)
    return held_out


def raw_scores(home: Home, bundle: Bundle, examples: Sequence[Example], held_out: Mask, track: Tracker) -> Floats:
    """Of the held-out texts, by a bundle that has no calibration yet. NaN for the others."""
    scores, places = np.full(len(examples), np.nan), np.flatnonzero(held_out).tolist()
    with track("Scoring the held-out texts", len(places)) as progress:
        for place, score in Scorer(replace(home, scheduler=None), bundle).stream(
            places, lambda place: examples[place].text, progress
        ):
            assert isinstance(score, Score)
            scores[place] = score.log_odds
    return scores


def finished(
    settings: DetectorSettings, examples: Sequence[Example], labels: Labels, raw: Floats, rate: float | None
) -> tuple[Overrides, Tuning]:
    """`raw` is NaN for a text that is to have no say in the scale."""
    known = ~np.isnan(raw)
    is_ai, clusters = labels.is_ai[known], labels.clusters[known]
    calibration = fit_calibration(Scored.of(raw[known], is_ai, clusters))
    scored = Scored.of([calibration.apply(each) for each in raw[known]], is_ai, clusters)
    humans = {"all": np.flatnonzero(~is_ai).tolist()}
    bands = fit_bands(scored, True, rate, humans, settings.bands) if rate else settings.bands
    tuning = Tuning(
        trained=frozenset(fingerprint(example.text) for example in examples),
        humans=human_scores(compress(examples, known), scored.log_odds, scored.group),
    )
    return Overrides(settings.model_copy(update={"calibration": calibration, "bands": bands}).model_dump()), tuning
