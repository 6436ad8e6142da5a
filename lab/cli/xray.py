"""`lab xray` and `lab explain`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from lab.cli import common, file_options
from lab.study.options import STEPS, Samples, StudyOptions

if TYPE_CHECKING:
    from lab.files.table import Text
    from lab.study.explain import ExplainSummary
    from lab.study.results import Study
    from labcore.engine.detector import Failure
    from xray.explanation import Explanation

# From faint to strong, among the terminal's 256 colours.
_TOWARD_AI, _TOWARD_HUMAN = (230, 223, 216, 209), (195, 153, 117, 75)
_STRONGEST = 5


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


@file_options.expanded
def explain(
    file: common.FileArgument,
    method: Annotated[
        Literal["deletion", "gradients"], Option(help="Gradients add up to the score, and are quicker on long texts.")
    ] = "gradients",
    out: Annotated[Path | None, Option(help=".html, .jsonl, .csv or .parquet. [default: the terminal]")] = None,
    detector: common.DetectorName = None,
    fast: Annotated[bool, Option("--fast", help="Score the deletions in lower precision.")] = False,
    no_cache: common.NoCache = False,
    *,
    read: file_options.Read,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Show which words and sentences moved a text's score."""
    with common.session(as_json, scheduler) as session:
        from lab.study.explain import explain_file

        summary = explain_file(
            session.home,
            file,
            method,
            out,
            detector or session.default_detector,
            fast=fast,
            cache=not no_cache,
            read=read,
            track=common.track,
            show=lambda text, answer: None if as_json else typer.echo(_render_explanation(text, answer) + "\n"),
        )
        for warning in _warnings(summary):
            print(f"warning: {common.printable(warning)}", file=sys.stderr)
        done = (
            f"Explained {summary.rows - summary.errors:,} of {summary.rows:,} by {method}, with {summary.digest[:12]}."
        )
        session.show(summary, lambda _: f"{done}\nWrote {out}" if out else done)


def render_study(study: "Study") -> str:
    answers = {True: "yes", False: "no", None: "unknown"}
    lines = [
        f"Verdict on {study.detector}: {study.verdict}{' (exploratory)' * study.verdict_is_exploratory}",
        *(f"  {t.rule + '?':9}{answers[t.met]:8}{t.says}{' (exploratory)' * t.exploratory}" for t in study.tests),
    ]
    if study.perplexity and study.perplexity.variance_explained:
        alone = study.perplexity.variance_explained[0]
        within = f"; within source, {alone.within_source:.0%}" if alone.within_source else ""
        lines += [f"Perplexity alone explains {alone.pooled:.0%} of the variance{within}."] if alone.pooled else []
    lines += [f"The plan on record has {change.key} = {change.was}, not {change.now}." for change in study.exploratory]
    if study.verdict_is_exploratory and study.verdict_as_registered:
        lines.append(f"By that plan, the verdict is: {study.verdict_as_registered}")
    return "\n".join(map(common.printable, [*lines, *study.notes, f"Report: {study.report}"]))


def _render_explanation(text: "Text", answer: "Explanation | Failure") -> str:
    from lab.reports.highlights import pieces
    from labcore.engine.detector import Failure

    def quoted(start: int, end: int) -> str:
        return common.printable(" ".join(text.text[start:end].split()))

    if isinstance(answer, Failure):
        return common.printable(f"{text.id}: {answer.error}")
    shaded = ""
    for piece in pieces(text.text, answer):
        plain = "\n".join(map(common.printable, piece.text.replace("\r\n", "\n").split("\n")))
        colours = _TOWARD_AI if piece.shade > 0 else _TOWARD_HUMAN
        shaded += typer.style(plain, fg=16, bg=colours[abs(piece.shade) - 1]) if piece.shade else plain
    ranked = sorted(answer.words, key=lambda word: word.value)
    sides = {"AI": [w for w in ranked[::-1] if w.value > 0], "human": [w for w in ranked if w.value < 0]}
    return "\n".join(
        [
            f"{common.printable(str(text.id))}: log-odds {answer.log_odds:+.2f} ({answer.band}); "
            f"{answer.baseline} {answer.baseline_log_odds:+.2f}; residual {answer.residual:+.3f}"
            + ("" if answer.converged else "; DID NOT CONVERGE")
            + ("" if answer.route == "exact" else f"; fast path, {answer.route}"),
            shaded.strip(),
            *(
                f"  toward {side}: " + ", ".join(f"{quoted(w.start, w.end)} {w.value:+.2f}" for w in words[:_STRONGEST])
                for side, words in sides.items()
                if words
            ),
            *(f"  {each.value:+6.2f}  {quoted(each.start, each.end)[:90]}" for each in answer.sentences),
        ]
    )


def _warnings(summary: "ExplainSummary") -> list[str]:
    counts = {
        f"not explained; the first is {summary.first_error}": summary.errors,
        "did not converge, so do not rely on their values": summary.not_converged,
        "with a baseline that is not neutral: the values share out the distance from it": summary.baselines_not_neutral,
    }
    return [f"{count:,} {what}" for what, count in counts.items() if count]
