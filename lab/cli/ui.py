"""`lab ui` and `lab replay`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from lab.cli import common
from lab.cli.evidence import LanguageModelOption, MarkerOption, check_marker

if TYPE_CHECKING:
    from lab.ui.replay import Replay


def ui(
    port: Annotated[int, Option(min=0, max=65535, help="Port to listen on; 0 takes a free one.")] = 8081,
    detector: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="The main one, then any others. [default: all that are installed]"),
    ] = None,
    marker: MarkerOption = None,
    language_model: LanguageModelOption = None,
    guard: Annotated[
        list[str] | None, Option(metavar="NAME", help="For rewrites. [default: meaning and readability]")
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Serve a page on this machine that shows a text's score and its evidence, and the lab's sets and runs."""
    with common.session(as_json) as session:
        from lab.ui.app import UiOptions, serve
        from labcore.engine.completions import Endpoint

        def announce(url: str) -> None:
            print(json.dumps({"url": url}) if as_json else f"Open {url}\nStop with Ctrl+C.", flush=True)

        check_marker(marker, language_model)
        options = UiOptions(
            port=port,
            detectors=detector or [session.default_detector],
            others=not detector,
            marker=Endpoint.parse(marker) if marker else None,
            language_model=language_model,
            guards=guard or UiOptions.guards,
        )
        serve(session.home, options, announce)


def replay(
    case: Annotated[Path, Argument(help="A case file that `lab ui` exported.")], as_json: common.Json = False
) -> None:
    """Compute a case file's findings again, and exit 1 if they differ or the file was edited."""
    with common.session(as_json) as session:
        from lab.ui.replay import replay_case

        result = replay_case(session.home, case)
        session.show(result, _render)
    raise Exit(0 if result.passed else 1)


def _render(result: Replay) -> str:
    lines = [
        f"Text {result.text_sha256[:12]} scores {result.log_odds:+.4f} in log-odds, in the {result.band} band, "
        f"with {result.digest[:12]}.",
        *result.notes,
        f"All {result.compared:,} values match the case file." if result.passed else "The case file does NOT match:",
        *(f"  {difference}" for difference in result.differences),
    ]
    return "\n".join(map(common.printable, lines))
