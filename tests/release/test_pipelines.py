import pytest

from lab.pipelines import served_pipelines
from labcore.engine.errors import BadInput
from labcore.store.project import Pipeline, Project
from release.pipelines import choose_pipelines
from release.promote import promote

BOTH = ("meaning", "readability")
OWN = Project(pipelines={"now": Pipeline(detector="a", guards=("g",), default=True), "next": Pipeline(detector="b")})


@pytest.mark.parametrize(
    ("project", "options", "expected"),
    [
        (Project(), {}, ("starter", "starter-rewriter", BOTH)),
        (Project(), {"guards": ["g"]}, ("starter", "starter-rewriter", ("g",))),
        (Project(), {"detector": "starter"}, ("starter", None, ())),
        (Project(detector="d"), {}, ("d", None, ())),
        (Project(detector="d"), {"rewriter": "r"}, ("d", "r", BOTH)),
        (OWN, {"detector": "d"}, ("d", None, ("g",))),
        (OWN, {"rewriter": "r"}, ("a", "r", ("g",))),
    ],
)
def test_options_take_the_place_of_the_default_pipelines_models(project, options, expected):
    pipelines, default = choose_pipelines(project, **options)
    chosen = pipelines.pop(default)
    assert (chosen.detector, chosen.rewriter, chosen.guards) == expected
    assert pipelines == ({"next": Pipeline(detector="b")} if project is OWN else {})


def test_the_lab_serves_what_a_release_would_hold(home, bundle, other, rewriter, facts_guard, tmp_path):
    project = Project(pipelines={"now": Pipeline(detector="tiny", default=True), "next": Pipeline(detector="other")})
    options = {"rewriter": "tiny-rewriter", "guards": ["facts-guard"]}
    served = served_pipelines(home, project, **options)
    promoted = promote(home, project, tmp_path / "manifest.lock", **options).pipelines
    assert (served.default, served.detectors) == ("now", {"now": bundle, "next": other})
    assert [(name, each.rewriter, each.guards) for name, each in served.rewriters.items()] == [
        ("now", rewriter, (facts_guard,))
    ]
    assert {name: each.models for name, each in promoted.items()} == {
        "now": [bundle.digest, rewriter.digest, facts_guard.digest],
        "next": [other.digest],
    }
    with pytest.raises(BadInput, match="goes with --rewriter"):
        served_pipelines(home, project, guards=["facts-guard"])
