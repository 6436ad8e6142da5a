"""Replaying a log of production's answers.

report = replay(home, "production.csv", detector="prod")
print(report.passed, report.cause)
"""

import math
import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lab.files.cells import parse_time
from lab.files.options import ReadOptions
from lab.files.output import check_destination, write_rows
from lab.files.table import open_table
from lab.models.settings_file import settings_toml
from lab.parity import subjects
from lab.parity.diagnosis import Case, Diagnosis, diagnose
from lab.parity.log import Elsewhere, Log, Record, Unusable
from lab.parity.options import ParityOptions
from lab.parity.report import Fix, Mismatch, ParityReport
from lab.parity.rules import Outcome, Rules
from lab.parity.subjects import Subject
from lab.parity.tally import Tally
from labcore.engine.detector import Failure
from labcore.engine.errors import BadInput
from labcore.engine.settings import DetectorSettings
from labcore.engine.values import hash_json
from labcore.stats.rates import Rate
from labcore.store.atomic import write_text
from labcore.store.bulk import bulk_map
from labcore.store.home import Home
from labcore.store.progress import Progress, Tracker, untracked
from labcore.store.runs import Runs

_STALE_COLUMNS = {"id": str, "text": str, "reason": str}


def replay(
    home: Home,
    file: str | Path,
    detector: str | None = None,
    *,
    url: str | None = None,
    api_key: str | None = None,
    fast: bool = False,
    options: ParityOptions | None = None,
    read: ReadOptions | None = None,
    command: str | None = None,
    track: Tracker = untracked,
) -> ParityReport:
    """Score every text of the log afresh, compare, and on a failure find out why."""
    options = options or ParityOptions()
    _check(options, file, url, fast)
    cut_off = parse_time(options.stale_before) if options.stale_before else None
    with ExitStack() as stack:
        service = stack.enter_context(subjects.remote(home, url, detector, api_key)) if url is not None else None
        table = stack.enter_context(open_table(file, read))
        subject = service or subjects.local(home, detector or "starter", fast)
        log = Log(table, subject.spec, subject.provenance.digest, options)
        in_log_odds = log.reading.rounding.scale == "log-odds"
        rules = Rules(subject.provenance, subject.spec.settings.bands, in_log_odds, options.tolerance, cut_off)
        with track("Replaying", table.size) as progress:
            tally = _tally(log, subject, rules, options.stale_out, progress)
        diagnosis = _verdict(log, subject, rules, tally, options.min_gated)
    fix = _write_fix(home, subject.name, diagnosis.settings) if diagnosis and diagnosis.settings else None
    report = _report(log, subject, rules, tally, diagnosis, fix)
    if url is None:  # a service that agrees with its own log says nothing of the lab
        Runs(home).record(
            "parity", f"{subject.name} on {Path(file).name}", command, {"detector": report.digest}, report, []
        )
    return report


def _check(options: ParityOptions, file: str | Path, url: str | None, fast: bool) -> None:
    if url is not None and fast:
        raise BadInput("--fast runs in the lab and --url in a service. Give one of them.")
    if options.tolerance is not None and not 0 <= options.tolerance < math.inf:
        raise BadInput("--tolerance is a difference in log-odds, 0 or more")
    if not 0 <= options.min_gated <= 1:
        raise BadInput("--min-gated is a share of the log, from 0 to 1")
    if options.stale_out:
        check_destination(options.stale_out, file)


def _tally(log: Log, subject: Subject, rules: Rules, stale_out: Path | None, progress: Progress) -> Tally:
    tally = Tally()

    def stale_rows() -> Iterator[dict[str, Any]]:
        for record, answer in bulk_map(subject.task, log.records(), _text, cache=None, progress=progress):
            if isinstance(record, Elsewhere):
                tally.other_pipelines += 1
            elif isinstance(record, Unusable):
                tally.skip(record.reason)
            elif isinstance(answer, Failure):
                tally.skip(f"{record.where}: {answer.error}")
            else:
                tally.add(outcome := rules.outcome(record, answer))
                if outcome.stale:
                    yield {"id": record.id, "text": record.text, "reason": outcome.stale}

    if stale_out:
        write_rows(stale_out, _STALE_COLUMNS, stale_rows(), private=True)
    else:
        for _ in stale_rows():
            pass
    return tally


def _text(record: Record | Unusable | Elsewhere) -> str:
    return record.text if isinstance(record, Record) else ""


def _verdict(log: Log, subject: Subject, rules: Rules, tally: Tally, min_gated: float) -> Diagnosis | None:
    """None if the replay passes."""
    gated = tally.gated.total
    agrees = gated.matched == gated.records and not gated.flips
    enough = gated.matched > gated.saturated and gated.records / tally.records >= min_gated
    if not (agrees and enough):
        return diagnose(Case(log, rules, subject.spec, subject.model()), tally, min_gated)
    if subject.shadow and (flips := subject.shadow.comparison().flips):
        return Diagnosis("the fast path", f"The log matches, but --fast put {flips} texts in another band.")
    return None


def _write_fix(home: Home, name: str, settings: DetectorSettings) -> Fix:
    path = home.path / "fixes" / f"{name}-{hash_json(settings.model_dump())[:8]}.toml"
    write_text(path, settings_toml(settings))
    fixed = f"{name.removesuffix('-fixed')}-fixed"
    command = ["lab", "models", "add", fixed, "--from", name, "--settings", str(path), "--replace"]
    return Fix(detector=fixed, settings=path, command=shlex.join(command))


def _report(
    log: Log, subject: Subject, rules: Rules, tally: Tally, diagnosis: Diagnosis | None, fix: Fix | None
) -> ParityReport:
    gated = tally.gated.total
    return ParityReport(
        passed=diagnosis is None,
        digest=subject.provenance.digest,
        read_as=str(log),
        allowance=rules.allowance,
        records=tally.records,
        gated=gated.records,
        **gated.model_dump(exclude={"records"}),
        match_rate=Rate.of(gated.matched, gated.records) if gated.records else None,
        single_window=tally.gated.counts[False],
        multi_window=tally.gated.counts[True],
        stale=tally.stale_records,
        stale_reasons={reason: evidence.total for reason, evidence in tally.stale.items()},
        other_pipelines=tally.other_pipelines,
        unusable=tally.unusable,
        unusable_examples=tally.unusable_examples,
        mismatches=[_mismatch(outcome) for outcome in tally.worst],
        fast=subject.shadow.comparison() if subject.shadow else None,
        cause=diagnosis.cause if diagnosis else None,
        further_causes=list(diagnosis.further_causes) if diagnosis else [],
        explanation=diagnosis.explanation if diagnosis else None,
        fix=fix,
    )


def _mismatch(outcome: Outcome) -> Mismatch:
    record, score = outcome.record, outcome.score
    return Mismatch(
        id=record.id,
        where=record.where,
        recorded=float(record.number),
        log_odds=score.log_odds,
        probability=score.probability,
        difference=outcome.difference,
        recorded_band=record.band,
        band=score.band,
    )
