import random

import numpy as np
import pytest
from scipy import stats

from lab.models.tuning import Tuning
from lab.style.study import study_style
from labcore.engine.restyle import restyle
from labcore.engine.style import Style
from labcore.store.runs import Runs
from tests import made_up
from tests.conftest import read_jsonl, split_rows, write_jsonl
from testsets.examples import fingerprint

WORDS = [word for word in made_up.WORDS if word.endswith(("tion", "ment", "ing", "ity"))]


def essay(dice, label):
    """Half of the people never hedge and half do so often. The model joins its clauses, and cushions."""

    def clause():
        return f"they {' '.join(dice.choices(WORDS, k=dice.randint(7, 10)))}"

    if label == "ai":
        sentences = [f"{clause()}, but {clause()}" for _ in range(4)] + [f"{'sure, ' * dice.randrange(2)}{clause()}"]
    else:
        habit = dice.choice([0, 0.6])
        sentences = [f"{'maybe ' * (dice.random() < habit)}{clause()}" for _ in range(9)]
    return " ".join(f"{sentence.capitalize()}." for sentence in sentences)


def essays(groups):
    dice = random.Random(0)
    return [
        {"id": f"{label}{n}", "text": essay(dice, label), "label": label, "group": f"style{n}"}
        for n in range(groups)
        for label in ("human", "ai")
    ]


@pytest.fixture(scope="module")
def studied(home, tmp_path_factory):
    rows = essays(500)
    # A near copy, in a group of its own.
    rows += [{**row, "id": f"copy-{row['id']}", "text": f"{row['text']} Done.", "group": None} for row in rows[:40:2]]
    report = study_style(home, [write_jsonl(tmp_path_factory.mktemp("style") / "a.jsonl", rows)], "style-rules", 1)
    recorded = {row["id"]: row for row in read_jsonl(Runs(home).rows_path(Runs(home).open(report.run)))}
    return report, [row | recorded[row["id"]] for row in rows]


def test_planted_habits_are_found_and_matched(studied):
    report, _ = studied
    length, hedges = report.features["words_per_sentence"], report.features["hedge_rate"]
    assert length.alignment.mean.value > 0.9
    assert hedges.alignment.mean.value > 0.75
    assert hedges.alignment.distribution.value > 0.75
    assert hedges.ks_after.statistic.high < hedges.ks_before.statistic.low
    assert sum(level.share for level in report.rates.hedges if level.rate > 0.1) == pytest.approx(0.5, abs=0.15)
    assert report.beats_no_pipeline


def test_the_ablation_credits_only_the_steps_that_work(studied):
    ablation = studied[0].ablation
    assert ablation.without["splits"].drop.mean.low > 0.3
    assert ablation.without["hedges"].drop.distribution.low > 0
    assert ablation.without["fillers"].drop.mean.high == 0
    assert ablation.no_pipeline.alignment.mean.high == 0


def test_the_figures_are_those_of_the_fitted_rewriter_on_held_out_texts(studied):
    report, rows = studied
    human, ai = (
        [r["text"] for r in rows if (r["part"], r["label"]) == ("held_out", label)] for label in ("human", "ai")
    )
    out = [restyle(text, report.rates, 1) for text in ai]
    human, ai, out = (np.array([Style.of(text).vector for text in texts]).T for texts in (human, ai, out))
    expected = sum(
        feature.weight * max(0, 1 - stats.wasserstein_distance(o, h) / stats.wasserstein_distance(a, h))
        for feature, h, a, o in zip(report.features.values(), human, ai, out, strict=True)
        if feature.weight
    )
    assert report.ablation.full.alignment.distribution.value == pytest.approx(expected)


def test_groups_and_near_copies_stay_in_one_part(studied):
    part = {row["id"]: row["part"] for row in studied[1]}
    assert all(part[f"human{n}"] == part[f"ai{n}"] for n in range(300))
    assert all(part[f"human{n}"] == part[f"copy-human{n}"] for n in range(20))


def test_the_stored_rewriter_records_the_fitting_texts_alone(studied, home):
    report, rows = studied
    bundle = home.models.find("style-rules")
    assert bundle.digest == report.digest
    assert Tuning.of(bundle).trained == {fingerprint(row["text"]) for row in rows if row["part"] == "fitting"}


def test_a_run_shows_what_no_step_can_mend(studied, lab):
    report, _ = studied
    shown = lab("runs", report.run).out
    assert "cushion_rate: the AI texts already have more of it" in shown
    assert "filler_rate: the held-out texts leave no gap to divide by" in shown
    assert report.rates.cushions == report.rates.fillers == ()
    assert lab("runs", report.run, "--json").json["result"] == report.model_dump(mode="json")


def test_the_order_of_rows_and_files_changes_nothing(lab):
    rows = essays(30)
    first = lab("style", write_jsonl("a.jsonl", rows), "--json").json
    random.Random(0).shuffle(rows)
    second = lab("style", write_jsonl("b.jsonl", rows[:25]), write_jsonl("c.jsonl", rows[25:]), "--json").json
    assert first["rates"]["splits"]
    assert first | {"run": ""} == second | {"run": ""}


def test_labels_that_no_step_can_bring_together_do_not_beat_no_pipeline(lab):
    dice = random.Random(0)
    plain = [essay(dice, "human").replace("Maybe they", "They") for _ in range(60)]
    rows = [{"text": "Sure, it is. " * (n % 2) + text, "label": ("human", "ai")[n % 2]} for n, text in enumerate(plain)]
    assert "is not shown to beat no pipeline" in lab("style", write_jsonl("a.jsonl", rows)).out


def test_a_test_split_is_refused_until_it_is_excluded(lab, build):
    held = split_rows(build(made_up.rows(300), dev=30, test=30), "test")
    file = write_jsonl("a.jsonl", essays(30) + held)
    refused = lab("style", file)
    assert (refused.code, "--exclude s/test" in refused.err) == (1, True)
    texts = lab("style", file, "--exclude", "s/test", "--json").json["texts"]
    assert sum(sum(part.values()) for part in texts.values()) == 60


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (essays(12), [], "give 30 or more of each label"),
        (essays(30)[::2], [], "independent ai texts"),
        (essays(30), ["--name", "starter"], "built-in model"),
    ],
)
def test_bad_input_gets_a_clear_error(lab, rows, options, message):
    result = lab("style", write_jsonl("a.jsonl", rows), *options)
    assert (result.code, message in result.err) == (2, True)
