"""Pages of what the lab has stored. They score nothing, so they are no second look at a test split."""

import json
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from lab.sets import describe_sets
from lab.study.folder import Folder
from lab.study.shelf import shelved
from lab.ui.desk import or_failure
from lab.ui.views import Page
from labcore.engine.errors import Unavailable
from labcore.store.home import Home
from labcore.store.runs import Run, Runs
from testsets.sets import Sets

if TYPE_CHECKING:
    from lab.study.results import Study

_ROWS_SHOWN = 100
# A report has inline styles, and no script.
_REPORT = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"}


def browsing(home: Home, page: Page) -> APIRouter:
    router, runs = APIRouter(default_response_class=HTMLResponse), Runs(home)

    @router.get("/sets")
    def sets() -> str:
        found = {name: or_failure(lambda n: describe_sets(home, [n]).sets[0], name) for name in Sets(home).names.all()}
        return page("sets.html", sets=found)

    @router.get("/sets/{name}")
    def one_set(name: str) -> str:
        [summary] = describe_sets(home, [name]).sets
        used = [run for run in reversed(runs.all()) if run.digests.get("set") == summary.digest]
        return page("set.html", set=summary, runs=used)

    @router.get("/runs")
    def all_runs() -> str:
        return page("runs.html", runs=runs.all()[::-1])

    @router.get("/comparisons")
    def comparisons() -> str:
        return page("comparisons.html", runs=[run for run in reversed(runs.all()) if run.kind.endswith("comparison")])

    @router.get("/runs/{name}")
    def one_run(name: str) -> str:
        run = runs.open(name)
        with runs.rows_path(run).open("rb") as lines:
            rows = list(map(json.loads, islice(lines, _ROWS_SHOWN)))
            total = len(rows) + sum(1 for _ in lines)
        has_report = _is_grade(run) or _report_of(home, run) is not None
        return page("run.html", run=run, rows=rows, total=total, has_report=has_report)

    @router.get("/runs/{name}/report")
    def run_report(name: str) -> HTMLResponse:
        run = runs.open(name)
        if _is_grade(run):
            from lab.runs import show_run  # its charts are slow to import

            return _served(getattr(show_run(home, run.id).result, "report", None))
        return _served(_report_of(home, run))

    @router.get("/xrays")
    def xrays() -> str:
        return page("xrays.html", studies={name: _Found.at(path) for name, path in shelved(home).items()})

    @router.get("/xrays/{name}")
    def xray_report(name: str) -> HTMLResponse:
        folder = shelved(home).get(name)
        return _served(folder and Folder(folder).report)

    return router


@dataclass(frozen=True)
class _Found:
    folder: Path
    study: Study | None

    @classmethod
    def at(cls, folder: Path) -> _Found:
        from lab.study.results import Study  # it brings scikit-learn, which would hold up the page's start

        try:
            return cls(folder, Study.model_validate_json(Folder(folder).summary.read_bytes()))
        except OSError, ValueError:
            return cls(folder, None)


def _is_grade(run: Run) -> bool:
    """A detector's or a rewriter's. Its report is written afresh each time that it is shown."""
    return run.kind.endswith("grade")


def _report_of(home: Home, run: Run) -> Path | None:
    """Only from this home's reports: a run can come from a team's store, and name any path."""
    report = home.path / "reports" / Path(str(run.result.get("report"))).name
    return report if report.is_file() else None


def _served(report: Path | None) -> HTMLResponse:
    if not report:
        raise HTTPException(404, "there is no such report")
    try:
        return HTMLResponse(report.read_bytes(), headers=_REPORT)
    except OSError as error:
        raise Unavailable(f"cannot read {report}: {error.strerror}") from None
