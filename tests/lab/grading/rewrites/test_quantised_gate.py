import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from lab.models.making import quantised_rewriter
from labcore.engine.completions import Completion
from labcore.engine.errors import Refused
from labcore.store.project import Project
from release.promote import promote
from tests.conftest import bring
from tests.rewrites import reworded


@pytest.fixture(scope="session")
def quantised(home, rewriter):
    return quantised_rewriter(home, rewriter)


@pytest.fixture
def compared(own, rewriter, quantised, freeze, grade, lab, monkeypatch):
    """Grades and compares the two. Their weights write nonsense, so each is given an edit to make instead."""
    bring(own, rewriter, "original"), bring(own, quantised, "copy")

    def run(paragraphs, copy=reworded, order=("original", "copy"), guard="rules"):
        def load_writer(bundle):
            edit = copy if bundle.digest == quantised.digest else reworded
            return SimpleNamespace(draft=lambda texts, *_: [[Completion(text=edit(x), finished=True)] for x in texts])

        monkeypatch.setattr("serving.rewriting.rewriter.load_writer", load_writer)
        freeze(paragraphs)
        runs = [grade("--rewriter", name, "--guard", guard, "--recheck", 0).json["run"] for name in order]
        return lab("compare", *runs, "--json").json["run"]

    return run


def promoted(own, rewriter="copy", guards=("rules",), **options):
    return promote(own, Project(), Path("manifest.lock"), detector="tiny", rewriter=rewriter, guards=guards, **options)


def test_a_quantised_copy_needs_a_comparison_or_a_waiver(own, compared):
    with pytest.raises(Refused, match="has not been compared"):
        promoted(own)
    assert not Path("manifest.lock").exists()
    assert promoted(own, "original").backed_by == "nothing: no gate was set"
    promoted(own, waivers={"quantised": "a trial"})
    [backing] = json.loads(Path("manifest.lock").read_text())["backed_by"]
    assert (backing["passed"], backing["waived"]) == (False, "a trial")


def test_a_copy_as_good_as_its_original_passes_behind_the_same_guards(own, compared, nli_guard):
    run = compared(60)
    assert {(each.gate, each.passed, each.runs) for each in promoted(own).backed_by} == {("quantised", True, (run,))}
    bring(own, nli_guard, "other-guard")
    with pytest.raises(Refused, match="has not been compared"):
        promoted(own, guards=["other-guard"])


def test_a_copy_that_returns_its_input_is_refused_though_it_was_named_first(own, compared):
    compared(30, lambda text: text, order=("copy", "original"))
    with pytest.raises(Refused, match="changed with meaning kept: -100"):
        promoted(own)


@pytest.mark.parametrize("paragraphs", [12, 30])
def test_too_few_paragraphs_to_tell_fails(own, compared, paragraphs):
    compared(paragraphs)
    with pytest.raises(Refused, match="too few paragraphs to tell"):
        promoted(own)
