import random
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm
from statsmodels.stats.proportion import proportion_confint

from guards.loading import load_guard
from lab.distil.labelled import Splits, label, one_failure_each
from lab.distil.trials import GRID
from lab.files.pairs import open_pairs
from lab.judges.judge import Judge
from lab.judges.network import JudgeNetwork
from lab.models import making
from lab.models.catalogue import find_model
from lab.models.head import Head
from labcore.engine.bundle import Origin
from labcore.stats.certificates import exact_rate, failures_needed, learn_then_test
from labcore.store.runs import Runs
from tests import made_up, tiny
from tests.conftest import read_jsonl, write_jsonl

PLAIN = ("--no-fine-tune", "--no-quantise", "--budget", 1e6)


@pytest.fixture
def distil(lab, nli_guard, nli_judge):
    def run(rows, *options, name="made"):
        judge = () if "--labels" in options else ("--judge", "nli-judge")
        file = write_jsonl("pairs.jsonl", rows)
        return lab(
            "distil", "meaning", file, "--name", name, "--replace", "--student", "nli-guard", *judge, *options, "--json"
        )

    return run


@pytest.mark.parametrize(("failures", "catch"), [(29, 0.9), (70, 0.9), (400, 0.9), (150, 0.95)])
def test_the_certificate_holds_as_often_as_it_claims(failures, catch):
    random, runs = np.random.default_rng(0), 4_000
    samples = random.normal(-3, 2, (runs, failures))
    broken = np.mean([norm.sf(learn_then_test(each, GRID, catch), -3, 2) < catch for each in samples])
    # The best threshold on the sample itself falls short about half of the time.
    naive = np.mean(norm.sf(np.quantile(samples, 1 - catch, axis=1), -3, 2) < catch)
    assert 0.01 < broken < 0.05 + 2 * np.sqrt(0.05 * 0.95 / runs) < 0.4 < naive


def test_it_takes_29_failures_and_the_bound_is_clopper_and_pearsons():
    assert (failures_needed(0.9), failures_needed(0.9, 0.02), failures_needed(0.9, 0.1)) == (29, 46, None)
    assert [learn_then_test([np.inf] * count, GRID, 0.9) for count in (0, 28, 29)] == [None, None, 0]
    assert learn_then_test([-np.inf] * 10 + [1] * 90, GRID, 0.9) is None
    assert (exact_rate(57, 60).low, exact_rate(57, 60).high) == pytest.approx(proportion_confint(57, 60, 0.1, "beta"))


def test_splits_share_no_text_and_count_one_failure_a_source(pairs):
    chained = [{"source_text": row["rewrite"], "rewrite": row["source_text"].upper()} for row in pairs[::4]]
    rows = [row | {"good": "no"} for row in pairs + chained]
    with open_pairs(write_jsonl("a.jsonl", rows)) as one, open_pairs(write_jsonl("b.jsonl", rows[::-1])) as other:
        splits, again = (Splits.of(label(each, "good", []), seed=0, with_fit=True) for each in (one, other))
    texts = [{text.lower() for each in own for text in each.texts} for own in vars(splits).values()]
    assert sum(map(len, texts)) == len(set.union(*texts))
    assert len(one_failure_each(splits.certify, seed=0)) == 100
    assert [each.texts for each in splits.certify] == [each.texts for each in again.certify]


def test_400_pairs_give_a_certified_guard_that_does_what_its_report_says(distil, lab, home, pairs, monkeypatch):
    # The clock breaks ties. Without it the first student wins, which has the judge's own weights.
    monkeypatch.setattr("lab.distil.students.milliseconds", lambda *_: 1.0)
    result = distil(pairs, "--budget", 1e6)
    found = result.json
    assert (result.code, found["certified"], found["model_labelled"]) == (0, True, True)
    assert found["catch"]["low"] >= 0.9 > 0.1 > found["false_reject"]["value"]
    assert len({student["digest"] for student in found["students"]}) == 4 == len(found["students"]) / 2
    assert found["chosen"]["false_reject"]["value"] == min(each["false_reject"]["value"] for each in found["students"])

    [run] = [run for run in Runs(home).all() if run.digests.get("guard") == found["digest"]][-1:]
    outcomes = read_jsonl(Runs(home).rows_path(run))
    lab("guard", "check", "pairs.jsonl", "--guard", "made", "--out", "checked.jsonl")
    rejected = {row["id"]: not row["passed"] for row in read_jsonl("checked.jsonl")}
    assert [rejected[row["id"]] for row in outcomes] == [row["rejected"] for row in outcomes]
    counted = [row for row in outcomes if row["counted"]]
    assert (len(counted), sum(row["rejected"] for row in counted)) == (found["catch"]["total"], found["catch"]["hits"])
    assert len({row["id"].split("-")[0] for row in counted}) == len(counted)
    assert load_guard(find_model(home, "made")).settings.certificate.lower_bound == pytest.approx(
        found["catch"]["low"], abs=1e-6
    )
    assert "is certified" in lab("runs", run.id).out


def test_too_few_pairs_give_an_uncertified_guard_and_say_how_many_more(distil, home, pairs):
    result = distil(pairs[:80], *PLAIN)
    found, certificate = result.json, load_guard(find_model(home, "made")).settings.certificate
    assert (result.code, found["certified"], certificate.certified) == (1, False, False)
    assert 0.3 < certificate.lower_bound < 0.9
    assert found["more_pairs_needed"] == pytest.approx(80 * (29 / found["catch"]["total"] - 1), abs=1)
    assert f"{found['more_pairs_needed']} more pairs" in found["notes"][0]


def test_labels_are_cached_and_the_order_of_rows_changes_nothing(distil, pairs, monkeypatch):
    first = distil(pairs[:200], *PLAIN).json
    monkeypatch.setattr(JudgeNetwork, "__init__", lambda *_: 1 / 0)
    assert distil(pairs[:200][::-1], *PLAIN).json["digest"] == first["digest"]


def test_own_labels_replace_the_judge_and_the_report_lists_the_misses(distil, pairs, page):
    markup = "<script>document.title=1</script>"
    unchanged = [
        {"source_text": row["source_text"] + markup, "rewrite": row["source_text"] + markup} for row in pairs[::2]
    ]
    rows = [row | {"fine": "FALSE" if n % 2 else "yes"} for n, row in enumerate(unchanged)]
    result = distil([*rows, {"source_text": "Unlabelled.", "rewrite": "So."}], "--labels", "fine", "--budget", 1e-6)
    found = result.json
    assert (result.code, found["model_labelled"], found["catch"]["hits"], found["more_pairs_needed"]) == (
        1,
        False,
        0,
        None,
    )
    assert [("would not help" in n, "budget" in n, "no label" in n).index(True) for n in found["notes"]] == [0, 1, 2]
    page.goto(Path(found["report"]).as_uri())
    assert (page.locator("script").count(), page.locator("svg").count()) == (0, 2)
    assert page.locator("#misses").inner_text().startswith(f"The {found['catch']['total']} failures")
    assert markup in page.locator("blockquote").first.text_content()


def test_a_head_on_a_frozen_backbone_learns_readability_from_the_judge(
    lab, home, cola_judge, cola_folder, pairs, monkeypatch
):
    monkeypatch.setattr("lab.distil.tuning._PENALTY", 1.0)
    blank = making.store_probe(
        home, cola_folder, Origin(model="tiny"), Head(2, np.zeros((2, 64), np.float32), 0.0, 0.0, 0.0)
    )
    file = write_jsonl("pairs.jsonl", pairs)
    options = ("--judge", "cola-judge", "--student", blank.digest, "--no-quantise", "--budget", 1e6, "--replace")
    found = lab("distil", "readability", file, "--name", "reads", *options, "--json").json
    assert "fine-tuned" in found["chosen"]["name"]
    assert found["chosen"]["false_reject"]["value"] < found["students"][0]["false_reject"]["value"] == 1


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (("--catch", 90), "--catch is a share"),
        (("--labels", "id"), "neither true nor false"),
        (("--judge", "cola-judge"), "a judge of readability"),
        (("--student", "nli-judge"), "is a judge, and this needs a guard"),
        (("--rewrite-column", "source_text"), "cannot hold both"),
    ],
)
def test_bad_input_is_named(distil, pairs, cola_judge, options, says):
    result = distil(pairs[:10], *options)
    assert (result.code, says in result.err) == (2, True)


def test_an_audit_counts_agreement_with_labels_and_planted_changes(lab, home, nli_judge, nli_guard, pairs):
    judged = Judge(home, nli_judge).label([(row["source_text"], row["rewrite"]) for row in pairs[:60]])
    rows = [row | {"meaning_kept": n % 2 == 0} for n, row in enumerate(pairs[:60])]
    found = lab("audit", "nli-judge", write_jsonl("in.jsonl", rows), "--planted", 5, "--json").json
    assert (found["catch"]["hits"], found["false_reject"]["hits"]) == tuple(
        sum(j.failed for j in judged[k::2]) for k in (1, 0)
    )
    assert (found["planted"]["dropped sentence"]["total"], found["planted"]["changed number"]) == (5, None)
    numbered = [{"source_text": f"It is kept for about {n} days.", "rewrite": "x"} for n in range(20, 30)]
    found = lab("audit", "nli-guard", write_jsonl("in.jsonl", numbered), "--json").json
    assert (
        found["catch"],
        [found["planted"][k]["hits"] for k in ("changed number", "negation", "dropped qualifier")],
    ) == (None, [10] * 3)


def test_a_judge_is_trained_from_cola_as_published_and_resumes(lab, own_home, tmp_path, monkeypatch):
    folder = tiny.save_model(tmp_path / "backbone", initializer_range=0.02)
    dice = random.Random(0)
    rows = [f"gj04\t{n % 2}\t\t{made_up.text(dice, 6)} {['the the', 'is here'][n % 2]}.\n" for n in range(700)]
    for name, own in (("in_domain_train.tsv", rows[:600]), ("in_domain_dev.tsv", rows[600:])):
        Path(name).write_text("".join(own))
    command = ("train", "judge", "in_domain_train.tsv", "in_domain_dev.tsv", "--backbone", folder, "--json")
    command += ("--epochs", 12, "--learning-rate", 3e-3)
    steps = []

    def dies_once(self, args, state, control, **_):
        steps.append(state.global_step)
        if len(steps) == 210:
            raise OSError("the power failed")

    monkeypatch.setattr("lab.training.trainer.Reporting.on_step_end", dies_once)
    assert lab(*command, "--name", "resumed").code == 3
    judge = lab(*command, "--name", "resumed").json
    assert (judge["trained_on"], judge["accuracy"]["total"], judge["signature"]["task"]) == (600, 100, "readability")
    assert (judge["matthews"]["value"] > 0.55, steps[210]) == (True, 201)
