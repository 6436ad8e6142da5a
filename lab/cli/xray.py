"""`lab xray`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lab.cli import common, file_options
from lab.study.options import STEPS, Samples, StudyOptions

if TYPE_CHECKING:
    from lab.study.results import Study


@file_options.expanded
def xray(
    file: common.FileArgument,
    out: Annotated[Path, Option(metavar="DIR", help="A folder for the report and its rows.")],
    detector: common.DetectorName = None,
    plan: Annotated[Path | None, Option(help="TOML: the verdict's thresholds, and the seed.")] = None,
    steps: Annotated[str, Option(metavar="A,B", help=f"Some of: {', '.join(STEPS)}. [default: all]")] = "",
    cohort: Annotated[list[str] | None, Option(metavar="COLUMN...", help="[default: source label]")] = None,
    source_column: Annotated[str | None, Option(help="Where a text came from. [default: source]")] = None,
    rewrites: Annotated[str | None, Option(metavar="FILE", help="Rewrites beside their sources.")] = None,
    injection_sample: Annotated[int, Option(min=1, help="Paragraphs of each label.")] = Samples.injection,
    deletion_sample: Annotated[int, Option(min=1, help="Paragraphs.")] = Samples.deletion,
    gradients_sample: Annotated[int, Option(min=1, help="Paragraphs.")] = Samples.gradients,
    inside_sample: Annotated[int, Option(min=1, help="Paragraphs.")] = Samples.inside,
    language_model: Annotated[str, Option(help="A stored one, for perplexity.")] = StudyOptions.language_model,
    languagetool: Annotated[
        str | None, Option(metavar="URL|off", help="Your own server. [default: the lab starts one]")
    ] = None,
    no_cache: common.NoCache = False,
    *,
    labels: file_options.Labels,
    pairs: file_options.Pairs,
    read: file_options.Read,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Find out what a detector responds to. Run it again to resume."""
    with common.session(as_json, scheduler) as session:
        from lab.study.study import run_study

        options = StudyOptions(
            plan=plan,
            steps=steps.split(","),
            samples=Samples(injection_sample, deletion_sample, gradients_sample, inside_sample),
            cohort=[name for given in cohort or () for name in given.split(",")],
            source_column=source_column,
            rewrites=rewrites,
            language_model=language_model,
            languagetool=languagetool,
            cache=not no_cache,
        )
        study = run_study(
            session.home,
            file,
            out,
            detector or session.default_detector,
            options,
            read=read,
            labels=labels,
            pairs=pairs,
            track=common.track,
        )
        session.show(study, render_study)


def render_study(study: Study) -> str:
    answers = {True: "yes", False: "no", None: "unknown"}
    lines = [
        f"Verdict on {study.detector}: {study.verdict}{' (exploratory)' * study.verdict_is_exploratory}",
        *(f"  {t.rule + '?':9}{answers[t.met]:8}{t.says}{' (exploratory)' * t.exploratory}" for t in study.tests),
    ]
    if study.perplexity and study.perplexity.variance_explained:
        alone = study.perplexity.variance_explained[0]
        within = f"; within source, {alone.within_source:.0%}" if alone.within_source else ""
        lines += [f"Perplexity alone explains {alone.pooled:.0%} of the variance{within}."] if alone.pooled else []
    if room := study.room:
        moved = f"; the median change in log-odds is {room.log_odds:+.2f}" if room.log_odds else ""
        lines.append(f"Room to move: {room.scored_lower} of the rewrites score lower than their source{moved}.")
    lines += [f"The plan on record has {change.key} = {change.was}, not {change.now}." for change in study.exploratory]
    if study.verdict_is_exploratory and study.verdict_as_registered:
        lines.append(f"By that plan, the verdict is: {study.verdict_as_registered}")
    return "\n".join(map(common.printable, [*lines, *study.notes, f"Report: {study.report}"]))
