import csv
from pathlib import Path

import pytest
from scipy.stats import binomtest
from typer.testing import CliRunner

from lab.cli.ratings import app
from tests.conftest import Result
from tests.rewrites import reworded


def ratings(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return Result(result.exit_code, result.stdout, result.stderr)


def read(file):
    return list(csv.DictReader(Path(file).read_text().splitlines()))


def fill(file, rows):
    with Path(file).open("w", newline="") as out:
        writer = csv.DictWriter(out, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return file


def side_with(word, row):
    return "left" if word in row["left"] else "right"


@pytest.fixture
def run(elsewhere):
    return elsewhere(lambda n, text: f"=1+1 {reworded(text)}" if n < 10 else text).json["run"]


def test_a_sheet_is_seeded_balanced_safe_to_open_and_gives_nothing_away(run):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        ratings("export", run, "--out", f"{name}.csv", "--seed", seed)
    rows = read("a.csv")
    assert rows == read("b.csv")
    assert [row["left"] for row in rows] != [row["left"] for row in read("c.csv")]
    assert sorted(side_with("fixed", row) for row in rows) == ["left"] * 5 + ["right"] * 5
    assert all(row[side_with("fixed", row)].startswith("'=1+1") for row in rows)
    assert not any(word in Path("a.csv").read_text() for word in (run, "made", "source", "rewrite"))
    assert "may hold ratings" in ratings("export", run, "--out", "a.csv").err


def test_ratings_are_unblinded_in_any_order_and_blanks_are_counted(run):
    ratings("export", run, "--out", "a.csv")
    rows = [row | {"more_natural": side_with("fixed", row).title(), "same_meaning": "Yes"} for row in read("a.csv")]
    rows[0] |= {"more_natural": side_with("repaired", rows[0]), "same_meaning": "no"}
    rows[1] |= {"more_natural": "tie", "same_meaning": ""}
    found = ratings("read", fill("one.csv", rows[::-1]), "--json").json
    assert [found["more_natural"][side]["hits"] for side in ("a", "b", "tie")] == [1, 8, 1]
    assert found["more_natural"]["p_value"] == pytest.approx(binomtest(1, 9).pvalue)
    assert (found["same_meaning"]["hits"], found["same_meaning"]["total"]) == (8, 9)
    assert found["unanswered"] == {"more_natural": 0, "same_meaning": 1}
    twice = ratings("read", "one.csv", fill("two.csv", rows), "--json").json["more_natural"]
    assert (twice["b"]["hits"], twice["p_value"]) == (16, pytest.approx(binomtest(1, 9).pvalue))
    faults = {"is not left, right or tie": [rows[0] | {"more_natural": "both"}], "is repeated": [*rows, rows[0]]}
    for says, wrong in (faults | {"no pair has been rated": read("a.csv")}).items():
        result = ratings("read", fill("wrong.csv", wrong))
        assert (result.code, says in result.err) == (2, True)


def test_two_runs_are_rated_side_by_side_under_their_original(run, elsewhere):
    other = elsewhere(lambda _, text: reworded(text).replace("fixed", "mended"), name="other.jsonl").json["run"]
    assert ratings("export", run, other, "--out", "a.csv", "--size", 7, "--json").json["available"] == 10
    rows = [row | {"more_faithful": side_with("mended", row)} for row in read("a.csv") if "repaired" in row["original"]]
    assert "more faithful: other.jsonl 7 of 7" in " ".join(ratings("read", fill("one.csv", rows)).out.split())
