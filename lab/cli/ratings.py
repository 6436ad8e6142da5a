"""`lab ratings`"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lab.cli import common, file_options

if TYPE_CHECKING:
    from lab.grading.rewrites.ratings import Exported, Rated

app = common.group("Have people rate rewrites, without knowing which text is which.")


@app.command()
def export(
    runs: Annotated[list[str], Argument(metavar="RUN [RUN_B]", help="A rewriter's grade, or two to set side by side.")],
    out: common.OutPath,
    size: Annotated[int, Option(min=1, help="The most pairs.")] = 100,
    seed: common.Seed = 0,
    as_json: common.Json = False,
) -> None:
    """Write a sheet of blinded pairs. Its key stays in the lab."""
    with common.session(as_json) as session:
        from lab.grading.rewrites.ratings import export_pairs

        session.show(export_pairs(session.home, runs, out, size, seed), _render_sheet)


@app.command()
@file_options.expanded
def read(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Each rater's copy of the sheet, filled in.")],
    *,
    read: file_options.ReadRows,
    as_json: common.Json = False,
) -> None:
    """Unblind the sheets, and sum their ratings up."""
    with common.session(as_json) as session:
        from lab.grading.rewrites.ratings import read_ratings

        session.show(read_ratings(session.home, files, read), _render)


def _render_sheet(sheet: Exported) -> str:
    asked = {
        "more_natural": "left, right or tie: which reads more as a person would write it",
        "same_meaning": "yes or no: whether the two say the same, in every fact and hedge",
        "more_faithful": "left, right or tie: which keeps closer to what the original says",
    }
    return "\n".join(
        [
            f"Wrote {sheet.pairs:,} of {sheet.available:,} pairs to {sheet.out}. Ask each rater to fill in a copy:",
            common.table([[question, asked[question]] for question in sheet.questions], "  ", left=2),
            f"Then run `lab ratings read FILE...`. Keep the key from them: {sheet.key}",
        ]
    )


def _render(rated: Rated) -> str:
    rows: list[list[Any]] = []
    for name, found in (("more natural", rated.more_natural), ("more faithful", rated.more_faithful)):
        if found:
            rows += [[f"{name}: {rated.a}", found.a], [f"{name}: {rated.b}", found.b], ["  a tie", found.tie]]
            rows.append(["  exact sign test", f"p = {found.p_value:.2g}"])
    rows += [["same meaning", rated.same_meaning]] if rated.same_meaning else []
    rows += [[f"unanswered: {question}", f"{count:,}"] for question, count in rated.unanswered.items() if count]
    heading = (
        f"Sheets: {rated.sheets:,}, of {rated.pairs:,} pairs from run {' and '.join(rated.runs)}, with 95% intervals"
    )
    return f"{heading}\n{common.table(rows, '  ', left=2)}"
