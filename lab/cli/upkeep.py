"""`lab demo` and `lab doctor`"""

import sys
from typing import TYPE_CHECKING

from typer import Exit

from lab.cli import common, parity, xray

if TYPE_CHECKING:
    from lab.doctor import Checkup


def demo(as_json: common.Json = False) -> None:
    """The whole story in a few minutes: serve, replay, X-ray, guard and ship."""
    with common.session(as_json) as session:
        from lab.demo import Sent, run_demo
        from lab.parity.report import ParityReport
        from lab.study.results import Study

        def tell(part: str | Sent | ParityReport | Study) -> None:
            if isinstance(part, Sent):
                rows = [[kind, *bands.values()] for kind, bands in part.bands.items()]
                part = common.table([["", "human", "mixed", "ai"], *rows], "  ")
            if isinstance(part, Study):
                part = xray.render_study(part)
            text = parity.render(part) if isinstance(part, ParityReport) else part
            print(text, end="\n\n", file=sys.stderr if as_json else sys.stdout, flush=True)

        result = run_demo(session.home, tell)
        done = "Next: `lab models add` your own model, and `lab parity` your own log."
        session.show(result, lambda _: done if result.passed else "The demo did not go as it should. Run `lab doctor`.")
    raise Exit(0 if result.passed else 1)


def doctor(as_json: common.Json = False) -> None:
    """Check this machine, the cache and every stored model."""
    with common.session(as_json) as session:
        from lab.doctor import examine

        checkup = examine(session.home)
        session.show(checkup, _render_checkup)
    raise Exit(0 if checkup.ok else 3)


def _render_checkup(checkup: Checkup) -> str:
    return "\n".join(
        [
            f"exact path: {checkup.runtime} on {checkup.cores} cores of {checkup.cpu}",
            f"fast path:  {', '.join(checkup.fast_routes) or 'none here, so --fast uses the exact path'}",
            *(f"{'ok  ' if check.ok else 'FAIL'}  {check.name}: {check.detail}" for check in checkup.checks),
        ]
    )
