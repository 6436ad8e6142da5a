"""`lab explain`"""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from lab.cli import common, file_options

if TYPE_CHECKING:
    from lab.files.table import Text
    from lab.study.explain import ExplainSummary
    from labcore.engine.detector import Failure
    from xray.explanation import Explanation

# From faint to strong, among the terminal's 256 colours.
_TOWARD_AI, _TOWARD_HUMAN = (230, 223, 216, 209), (195, 153, 117, 75)
_STRONGEST = 5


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
            common.warn(warning)
        done = (
            f"Explained {summary.rows - summary.errors:,} of {summary.rows:,} by {method}, with {summary.digest[:12]}."
        )
        session.show(summary, lambda _: f"{done}\nWrote {out}" if out else done)


def _render_explanation(text: Text, answer: Explanation | Failure) -> str:
    from lab.reports.highlights import pieces
    from labcore.engine.detector import Failure

    def quoted(start: int, end: int) -> str:
        return common.printable(" ".join(text.text[start:end].split()))

    if isinstance(answer, Failure):
        return common.printable(f"{text.id}: {answer.error}")
    shaded = ""
    for piece in pieces(text.text, answer):
        plain = common.printable_lines(piece.text)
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
            *(
                f"  {each.value:+6.2f}  {textwrap.shorten(quoted(each.start, each.end), 90, placeholder='...')}"
                for each in answer.sentences
            ),
        ]
    )


def _warnings(summary: ExplainSummary) -> list[str]:
    counts = {
        f"not explained; the first is {summary.first_error}": summary.errors,
        "did not converge, so do not rely on their values": summary.not_converged,
        "with a baseline that is not neutral: the values share out the distance from it": summary.baselines_not_neutral,
    }
    return [f"{count:,} {what}" for what, count in counts.items() if count]
