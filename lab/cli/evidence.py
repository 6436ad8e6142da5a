"""`lab evidence`"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from lab.cli import common, file_options
from labcore.store.starters import LANGUAGE_MODEL

if TYPE_CHECKING:
    from lab.evidence import EvidenceSummary

MarkerOption = Annotated[
    str | None,
    Option(metavar="MODEL@URL", help="A language model to mark the spans. [default: the detector's attributions]"),
]
LanguageModelOption = Annotated[
    str | None,
    Option(metavar="NAME|off", help="A stored one, to measure how predictable a span is. [default: smollm2]"),
]


@file_options.expanded
def evidence(
    file: common.FileArgument,
    out: common.OutPath,
    detector: common.DetectorName = None,
    marker: MarkerOption = None,
    language_model: LanguageModelOption = None,
    seed: common.Seed = 0,
    no_cache: common.NoCache = False,
    group_column: file_options.GroupColumn = None,
    *,
    read: file_options.Read,
    as_json: common.Json = False,
) -> None:
    """Mark the spans that move each text's score, with reasons, and check that they do."""
    with common.session(as_json) as session:
        from lab.evidence import evidence_file
        from labcore.engine.completions import Endpoint

        check_marker(marker, language_model)
        summary = evidence_file(
            session.home,
            file,
            out,
            detector or session.default_detector,
            marker=Endpoint.parse(marker) if marker else None,
            language_model=None if language_model == "off" else language_model or LANGUAGE_MODEL,
            seed=seed,
            cache=not no_cache,
            read=read,
            group_column=group_column,
            track=common.track,
        )
        if summary.errors:
            common.warn(f"{summary.errors:,} not marked; the first is {summary.first_error}")
        session.show(summary, _render)


def check_marker(marker: str | None, language_model: str | None) -> None:
    from labcore.engine.errors import BadInput

    if marker and language_model not in (None, "off"):
        raise BadInput("a --marker gives its own reasons, so --language-model does not apply")


def _render(summary: EvidenceSummary) -> str:
    lines = [
        f"Marked {summary.spans:,} spans in {summary.rows - summary.errors:,} of {summary.rows:,} texts, "
        f"scored by {summary.digest[:12]}."
    ]
    if summary.without_reason:
        lines.append(f"No measured property gives a reason for {summary.without_reason:,} of them.")
    if summary.rejected:
        lines.append(f"The format gate rejected {summary.rejected:,} of the marker's answers.")
    if not (check := summary.faithfulness):
        lines.append("Faithfulness is unchecked, since no text has a span that moves its score.")
    else:
        lines.append(f"The top spans moved the score more than random ones in {check.passed}.")
        lines += [f"In all they moved it {check.ratio:.1f} times as far."] if check.ratio else []
    return "\n".join([*lines, f"Wrote {summary.out}"])
