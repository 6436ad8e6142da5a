import html.parser
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from lab import samples
from lab.grading.attacks import ATTACKS, attacked
from labcore.engine.scale import sigmoid
from tests import made_up
from tests.conftest import read_jsonl, split_rows, write_jsonl


def test_a_grade_is_of_the_detectors_own_scores(lab, frozen, detector):
    grade = lab("grade", "s/dev", "--detector", "tiny", "--json").json
    rows, graded = split_rows(frozen, "dev"), read_jsonl(grade["rows"])
    scores = detector.score([row["text"] for row in rows])
    assert [(g["id"], g["log_odds"], g["correct"]) for g in graded] == [
        (row["id"], s.log_odds, (s.band == "ai") == (row["label"] == "ai")) for row, s in zip(rows, scores, strict=True)
    ]
    essays = [g for g, row in zip(graded, rows, strict=True) if row["source"] == "essays"]
    for figures, part in ((grade, graded), (grade["slices"]["source"]["essays"], essays)):
        expected = roc_auc_score([g["label"] == "ai" for g in part], [g["log_odds"] for g in part])
        assert figures["auroc"]["low"] < figures["auroc"]["value"] == pytest.approx(expected)
        alarms = [not g["correct"] for g in part if g["label"] == "human"]
        interval = proportion_confint(sum(alarms), len(alarms), method="wilson")
        assert (figures["false_alarms"]["low"], figures["false_alarms"]["high"]) == pytest.approx(interval)
    assert list(grade["slices"]["length"]) == ["short", "medium", "long"]


def test_a_sample_too_small_or_too_tied_says_so(lab, frozen, scores):
    coarse = [row | {"log_odds": min(1, round(row["log_odds"]))} for row in read_jsonl(scores("a.jsonl", 1))]
    grade = lab("grade", "s/dev", "--scores", write_jsonl("a.jsonl", coarse), "--fpr", 0.001, "--json").json
    finest, _, five = grade["caught"]
    assert (finest["rate"], "it takes 1,000" in finest["note"]) == (None, True)
    assert (five["rate"]["value"], "too tied" in five["note"]) == (0, True)


def test_scores_grade_alike_on_any_scale_and_in_any_order(lab, scores):
    rows = read_jsonl(scores("a.jsonl", 2))
    lines = [f"{row['id']};{100 * sigmoid(row['log_odds']):.9f}".replace(".", ",") for row in reversed(rows)]
    Path("b.csv").write_text("\n".join(["Vendor's export", "ID;Score", *lines]))
    a, b = (lab("grade", "s/dev", "--scores", file, "--json").json for file in ("a.jsonl", "b.csv"))
    assert (a["auroc"], a["correct"]) == (b["auroc"], b["correct"])


@pytest.mark.parametrize(
    ("fault", "change"),
    [
        ("missing", lambda rows: rows[1:]),
        ("repeated", lambda rows: [rows[0], *rows]),
        ("empty", lambda rows: [rows[0] | {"log_odds": None}, *rows[1:]]),
    ],
)
def test_missing_repeated_and_empty_rows_are_refused(lab, scores, fault, change):
    rows = read_jsonl(scores("a.jsonl", 2))
    result = lab("grade", "s/dev", "--scores", write_jsonl("a.jsonl", change(rows)))
    assert (result.code, f"1 {fault} (id {rows[0]['id']})" in result.err) == (2, True)


def test_rows_of_other_splits_are_counted_and_may_repeat(lab, scores):
    rows = [*read_jsonl(scores("a.jsonl", 2)), *[{"id": "other", "log_odds": 1}] * 2, {"id": None, "log_odds": 1}]
    assert "3 rows of the file are not of" in lab("grade", "s/dev", "--scores", write_jsonl("a.jsonl", rows)).out


def test_a_label_with_its_confidence_is_asked_about_and_then_read(lab, scores):
    rows = read_jsonl(scores("a.jsonl", 2))
    piped = [
        {"id": r["id"], "label": "Fake" if r["log_odds"] > 0 else "Real", "score": sigmoid(abs(r["log_odds"]))}
        for r in rows
    ]
    assert "--score-of" in lab("grade", "s/dev", "--scores", write_jsonl("b.jsonl", piped)).err
    a, b = (
        lab("grade", "s/dev", "--json", "--scores", *more).json
        for more in (["a.jsonl"], ["b.jsonl", "--score-of", "label"])
    )
    assert (a["auroc"], a["correct"]) == (b["auroc"], b["correct"])


def test_scores_that_barely_differ_are_graded(lab, scores):
    rows = [row | {"log_odds": 0.3 if row["log_odds"] < 0 else 0.1 + 0.2} for row in read_jsonl(scores("a.jsonl", 2))]
    assert lab("grade", "s/dev", "--scores", write_jsonl("a.jsonl", rows), "--json").json["auroc"]["value"] > 0.7


def test_an_inverted_detector_is_pointed_out(lab, scores):
    assert "wrong way round" in lab("grade", "s/dev", "--scores", scores("a.jsonl", -2)).out


def test_attacks_hit_both_labels_and_normalisation_undoes_three(lab, frozen):
    Path("n.toml").write_text('[normalisation]\nsteps = ["invisible", "lookalikes", "whitespace"]')
    lab("models", "add", "guarded", "--from", "tiny", "--settings", "n.toml")
    plain, guarded = (
        lab("grade", "s/dev", "--detector", name, "--attacks", "--json").json for name in ("tiny", "guarded")
    )
    for attack in ("look-alike letters", "invisible characters", "spacing"):
        assert plain["attacks"][attack]["changed"] > 280
        assert plain["attacks"][attack]["auroc_change"]["value"] != 0
        assert guarded["attacks"][attack]["auroc_change"] == {"value": 0, "low": 0, "high": 0}


@pytest.mark.parametrize("name", ATTACKS)
def test_each_attack_changes_a_text_the_same_way_each_time(name):
    text = " ".join([*samples.model_written(), "We analyze the color."])
    assert text != attacked(name, text) == attacked(name, text)


def test_the_report_keeps_users_markup_as_text_and_loads_nothing(lab, build):
    markup = "<script>alert(1)</script><img src=x>"
    rows = [row | {"text": f"{markup} {row['text']}", "source": markup + row["source"]} for row in made_up.rows(300)]
    build(rows)
    page = Path(lab("grade", "s/dev", "--detector", "tiny", "--json").json["report"]).read_text()
    tags, texts = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, attributes: tags.append((tag, dict(attributes))),
        texts.append,
    )
    parser.feed(page)
    assert not [
        tag for tag, attributes in tags if tag in ("script", "img", "link") or {"src", "href"} & attributes.keys()
    ]
    assert [tag for tag, _ in tags].count("svg") == 2
    assert sum(markup in text for text in texts) > 4
