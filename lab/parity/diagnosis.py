"""Why a replay failed. A setting is named only if changing it made the records match."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from lab.parity.fitting import fit_bands, fit_line, keeps_order
from lab.parity.log import Log
from lab.parity.options import RUNTIME_ALLOWANCE
from lab.parity.reading import Reading
from lab.parity.report import Cause
from lab.parity.rules import Outcome, Rules
from lab.parity.suspects import Suspect, with_settings
from lab.parity.tally import Evidence, Tally
from lab.parity.trials import Trials
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector
from labcore.engine.settings import DetectorSettings, DetectorSpec

logger = logging.getLogger(__name__)

_PART_CAUSES: dict[str, Cause] = {
    "text": "normalisation",
    "calibration": "another scale",
    "windows": "another window policy",
}


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    explanation: str
    settings: DetectorSettings | None = None
    further_causes: Sequence[Cause] = ()


@dataclass(frozen=True)
class Case:
    """What there is to go on. The model is missing when a service runs one that the lab does not have."""

    log: Log
    rules: Rules
    spec: DetectorSpec
    model: tuple[Bundle, Detector] | None


def diagnose(case: Case, tally: Tally, min_gated: float) -> Diagnosis:
    gated = tally.gated.total
    if gated.matched < gated.records:
        return _of_mismatches(case, tally.gated)
    if gated.flips:
        return _of_flips(case, tally.gated)
    if gated.records and gated.records / tally.records >= min_gated:
        return Diagnosis("too little evidence", "Every gated score is recorded as 0 or 1. Log scores with more digits.")
    shortfall = f"Only {gated.records:,} of {tally.records:,} records are gated, and {min_gated:.0%} must be."
    if 2 * tally.unusable >= tally.records - gated.records:
        return Diagnosis("too little evidence", f"{shortfall} {tally.unusable:,} lack a text or a score.")
    found = _of_staleness(case, tally)
    return replace(found, explanation=f"{shortfall} {found.explanation}")


def _of_staleness(case: Case, tally: Tally) -> Diagnosis:
    reason, evidence = max(tally.stale.items(), key=lambda item: item[1].total.records)
    stale = evidence.total
    agreement = f"{stale.matched:,} of those {stale.records:,} match all the same"
    if reason == "other weights":
        named = (evidence.sample(False) or evidence.sample(True))[0].record.provenance["digest_weights"]
        return Diagnosis(
            "different weights",
            f"Most of the rest name the weights {named[:12]}, and this detector has "
            f"{case.rules.provenance.digest_weights[:12]}; {agreement}. Replay the bundle that production runs.",
        )
    if stale.matched < stale.records:
        return _of_mismatches(case, evidence)
    cause: Cause = "another window policy" if reason == "another window policy" else "too little evidence"
    return Diagnosis(cause, f"Most of the rest are stale ({reason}); {agreement}. Rescan them: see --stale-out.")


def _of_flips(case: Case, evidence: Evidence) -> Diagnosis:
    if case.rules.tolerance and evidence.total.max_difference > RUNTIME_ALLOWANCE:
        explanation = "The scores are within --tolerance, but some cross a band's edge, which no tolerance excuses."
        return Diagnosis("flips within the tolerance", f"{explanation} Replay without it to learn why they differ.")
    if bands := fit_bands(evidence.band_ranges):
        edges = f"{bands.human_below:g} and {bands.ai_from:g}"
        explanation = f"The scores match and the bands do not. Edges at {edges} give every recorded band."
        return Diagnosis("other bands", explanation, with_settings(case.spec, bands=bands).settings)
    return Diagnosis("other bands", "The scores match and the bands do not, and no two edges give the recorded bands.")


def _of_mismatches(case: Case, evidence: Evidence) -> Diagnosis:
    logger.info("The replay does not match. Testing the usual causes.")
    return (
        _misread(case, evidence)
        or _other_settings(case, evidence)
        or _long_texts_only(evidence)
        or _isolated(evidence)
        or _named_part(case, evidence.sample(False))
        or _arithmetic(case, evidence.sample(False))
        or _some_texts_only(evidence)
        or _other_curve(case, evidence)
        or _other_weights(case, evidence)
    )


def _misread(case: Case, evidence: Evidence) -> Diagnosis | None:
    sample = [*evidence.sample(False), *evidence.sample(True)]

    def fits(reading: Reading) -> bool:
        pairs = ((reading.interval(each.record.number, each.record.label_is_ai), each.score) for each in sample)
        return all(recorded.distance(score.log_odds) <= case.rules.allowance for recorded, score in pairs)

    if len(evidence.sample(False)) < 2 or fits(case.log.reading):
        return None
    for option, reading in case.log.reading.others(all(each.record.label_is_ai is not None for each in sample)):
        if fits(reading):
            return Diagnosis("another scale", f"The scores match when read as {reading}. Replay with {option}.")
    return None


def _other_settings(case: Case, evidence: Evidence) -> Diagnosis | None:
    if case.model is None:
        return None
    bundle, detector = case.model
    trials = Trials(bundle, detector.network, case.rules, [*evidence.sample(False), *evidence.sample(True)])
    found = trials.search(case.spec, _other_calibration(case, evidence))
    if not found.suspects or found.broken or 2 * found.explained < found.tried:
        return None
    final = found.suspects[-1].spec
    findings = {suspect.cause: suspect.finding for suspect in found.suspects}
    cause, *further = findings
    explanation = (
        f"Production {' and '.join(findings.values())}. "
        f"With that, {found.explained} of {found.tried} sampled mismatches match."
    )
    return Diagnosis(cause, explanation, final.settings if final.signature == case.spec.signature else None, further)


def _other_calibration(case: Case, evidence: Evidence) -> Suspect | None:
    now = case.spec.settings.calibration
    if all(point.matched for point in evidence.points):
        return None
    line = fit_line(evidence.points, now, case.rules.allowance)
    if line is None or line == now or line == now.model_copy(update={"slope": -now.slope}):  # that is the label
        return None
    finding = f"has log-odds of {line.slope:.6g} * the model's {line.intercept:+.6g}"
    return Suspect("another scale", finding, with_settings(case.spec, calibration=line))


def _long_texts_only(evidence: Evidence) -> Diagnosis | None:
    short, long = evidence.counts[False], evidence.counts[True]
    differing = long.records - long.matched
    if not short.saturated < short.matched == short.records or differing <= long.matched - long.saturated:
        return None
    return Diagnosis(
        "another window policy",
        f"Every text that fits one window matches, and {differing} of {long.records} longer ones do not. "
        "None of the usual policies reproduces them: set [windows] from production's code.",
    )


def _sharp_matches(evidence: Evidence, finer_by: float = 1) -> int:
    """A coarsely rounded record can match by luck. These are written finely enough to have shown the difference."""
    size = median(each.difference for each in evidence.sample(False)) / finer_by
    sharp = sum(point.matched and point.recorded.high - point.recorded.low <= size for point in evidence.points)
    return max(sharp, evidence.total.bit_identical)


def _some_texts_only(evidence: Evidence) -> Diagnosis | None:
    if (sharp := _sharp_matches(evidence, finer_by=100)) < max(3, evidence.total.records / 10):
        return None
    return Diagnosis(
        "normalisation",
        f"{sharp:,} records match too finely for the weights to differ. Production changes the other texts in a way "
        "that was not tried, or another model answered them. Look for what the texts above have in common.",
    )


def _isolated(evidence: Evidence) -> Diagnosis | None:
    counts = evidence.total
    differing = counts.records - counts.matched
    if _sharp_matches(evidence) < 3 * differing and not differing == 1 < counts.matched - counts.saturated:
        return None
    return Diagnosis(
        "isolated records",
        f"{differing:,} of {counts.records:,} records differ while the rest match, and no setting accounts for them. "
        "Their texts or scores changed after scoring, or another model answered them.",
    )


def _named_part(case: Case, wrong: Sequence[Outcome]) -> Diagnosis | None:
    for part, cause in _PART_CAUSES.items():
        if all(case.rules.names_other(each.record, part) for each in wrong):
            return Diagnosis(
                cause,
                f"The records' digest_{part} is not this detector's, and no usual setting reproduces them. "
                "Compare the settings in production's bundle.json with `lab models show`.",
            )
    return None


def _arithmetic(case: Case, wrong: Sequence[Outcome]) -> Diagnosis | None:
    if (largest := max(each.difference for each in wrong)) <= RUNTIME_ALLOWANCE:
        return Diagnosis(
            "another runtime",
            f"The scores differ by {largest:.1g} at most, as they do between runtimes, or when a log loses digits "
            f"on its way here. --tolerance {RUNTIME_ALLOWANCE} accepts that.",
        )
    if case.model is None:
        return None
    from lab.parity.precision import cheaper_arithmetic  # torch takes seconds to import

    finding = cheaper_arithmetic(*case.model, case.rules, [each for each in wrong if not each.long] or wrong)
    advice = "No setting mirrors that: serve in fp32, or state the difference that you accept with --tolerance."
    return Diagnosis("reduced precision or an approximate activation", f"{finding} {advice}") if finding else None


def _other_curve(case: Case, evidence: Evidence) -> Diagnosis | None:
    if not evidence.points or not keeps_order(evidence.points, case.rules.allowance):
        return None
    explanation = "The log ranks the texts exactly as the lab does, so production maps the same score through a curve."
    return Diagnosis("another scale", f"{explanation} Log the score from before that step.")


def _other_weights(case: Case, evidence: Evidence) -> Diagnosis:
    if case.model is None:
        explanation = "The service's bundle is not in this lab, so no cause could be tested. Add it, and replay here."
        return Diagnosis("too little evidence", explanation)
    size = median(each.difference for each in evidence.sample(False))
    return Diagnosis(
        "different weights",
        f"No label, scale, window policy, normalisation or precision that was tried explains a median difference of "
        f"{size:.2g} in log-odds. That leaves the weights or the tokenizer: check the revision that production loads.",
    )
