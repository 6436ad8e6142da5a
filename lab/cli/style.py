"""`lab style`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lab.cli import common, file_options

if TYPE_CHECKING:
    from lab.style.results import Alignment, KsTest, StyleReport, Variant


@file_options.expanded
def style(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Labelled human and AI texts.")],
    name: Annotated[str | None, Option(help="Store the fitted rules as a rewriter of this name.")] = None,
    exclude: common.Exclude = None,
    seed: common.Seed = 0,
    replace: common.Replace = False,
    *,
    labels: file_options.Labels,
    read: file_options.ReadTexts,
    as_json: common.Json = False,
) -> None:
    """Fit rules of style to your human texts, and show what each achieves."""
    with common.session(as_json) as session:
        from lab.style.study import study_style

        report = study_style(
            session.home,
            files,
            name,
            seed,
            exclude=exclude or (),
            read=read,
            labels=labels,
            replace=replace,
            command=session.command,
            track=common.track,
        )
        session.show(report, render)


def render(report: StyleReport) -> str:
    fitting, held_out = (f"{part['human']:,} human and {part['ai']:,} AI texts" for part in report.texts.values())
    stored = f"\n{report.name} {report.digest}" if report.name else ""
    sections = [
        f"run {report.run}{stored}",
        f"Fitted on {fitting}, with 95% intervals:\n{_fit(report)}",
        f"Held out, {held_out}:\n{_means(report)}",
        _tests(report),
        _ablation(report),
        "\n".join(_notes(report)),
    ]
    return "\n\n".join(sections)


def _fit(report: StyleReport) -> str:
    from lab.style.gaps import step_of

    rows: list[list[Any]] = [["", "Cohen's d, human less AI", "weight", "step", "rate (share of texts)"]]
    for name, feature in report.features.items():
        step = step_of(name, feature.cohens_d)
        levels = ", ".join(f"{level.rate:g} ({level.share:.1%})" for level in report.rates.levels(step))
        rows.append([name, feature.cohens_d, f"{feature.weight:.3f}", step, levels or "off"])
    return common.table(rows, "  ", left=5)


def _means(report: StyleReport) -> str:
    rows = [[name, each.human, each.ai, each.rewritten] for name, each in report.features.items()]
    return common.table([["mean", "human", "AI", "rewritten"], *rows], "  ")


def _tests(report: StyleReport) -> str:
    rows = [
        [name, *_both(each.alignment), *_ks(each.ks_before), *_ks(each.ks_after)]
        for name, each in report.features.items()
    ]
    return common.table([["", "mean alignment", "distribution", "KS before", "p", "KS after", "p"], *rows], "  ")


def _ablation(report: StyleReport) -> str:
    ablation = report.ablation
    variants: dict[str, Variant] = {f"without {step}": each for step, each in ablation.without.items()}
    variants |= {"no pipeline": ablation.no_pipeline}
    rows: list[list[Any]] = [
        ["", "mean alignment", "distribution", "mean drop", "distribution drop", "distance"],
        ["full pipeline", *_both(ablation.full.alignment), None, None, ablation.full.distance],
        *([name, *_both(each.alignment), *_both(each.drop), each.distance] for name, each in variants.items()),
        ["other human texts", *_both(ablation.other_humans.alignment), None, None, ablation.other_humans.distance],
    ]
    return common.table(rows, "  ")


def _notes(report: StyleReport) -> Iterator[str]:
    from lab.style.study import RUN_ON

    verdict = "beats" if report.beats_no_pipeline else "is not shown to beat"
    gain = report.ablation.no_pipeline.added_distance
    yield f"The pipeline {verdict} no pipeline: it takes {gain} standard deviations off the distance."
    for name, feature in report.features.items():
        if feature.gap == "wrong_way":
            yield f"{name}: the AI texts already have more of it, which its step cannot mend. It keeps its weight."
        elif feature.gap == "none":
            yield f"{name}: the labels do not clearly differ, so its step is off and its alignment is mostly chance."
        if feature.alignment is None:
            yield f"{name}: the held-out texts leave no gap to divide by, so it has no alignment."
    if report.mendable and any(feature.gap != "mendable" for feature in report.features.values()):
        mean, distribution = _both(report.mendable)
        yield f"On the features that a step can mend: mean alignment {mean}, distribution {distribution}."
    if any(report.run_on.values()):
        yield (
            f"{report.run_on['human']:,} human and {report.run_on['ai']:,} AI texts have over {RUN_ON} words to a "
            "sentence, and pull the means. Look for missing full stops, spaces or capitals."
        )
    yield "These are surface features. They say nothing of meaning, of a detector's score or of what a reader thinks."


def _both(alignment: Alignment | None) -> list[Any]:
    return [alignment.mean, alignment.distribution] if alignment else [None, None]


def _ks(test: KsTest) -> list[Any]:
    return [test.statistic, f"{test.p_value:.3f}"]
